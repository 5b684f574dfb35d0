package drillrun

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
	"github.com/jobsafety/jobsafety/infra/harness/process"
)

// sendLimit bounds a write to a worker that has stopped reading.
const sendLimit = time.Second

// worker is a place in the fleet. The run's lock guards it, but the fault that has taken it may read process without.
type worker struct {
	drill.Worker
	lines
	supervisor *process.Supervisor
	control    *net.UnixListener // each of its processes connects once, for its orders

	process *workerProcess
	lives   int
	taken   bool              // by a fault
	wanted  int               // by people, who go before the plan
	hand    chan drill.Action // read by a freeze while it lasts
}

// workerProcess is one life of a worker.
type workerProcess struct {
	*process.Run
	conn  net.Conn
	ended chan struct{} // closed once all that it said has been heard

	resting, doomed bool
}

// send drops an order that cannot be written: the process is dead or dying, and listen deals with that.
func (p *workerProcess) send(order wire.Order) {
	_ = p.conn.SetWriteDeadline(time.Now().Add(sendLimit))
	_ = json.NewEncoder(p.conn).Encode(order)
}

// hire starts every worker, and waits until all are at work.
func (r *run) hire() error {
	var (
		hired    []*worker
		errs     = make([]error, r.options.Workers)
		spawning sync.WaitGroup
	)
	for i := range errs {
		w, err := r.newWorker(i + 1)
		if errs[i] = err; err != nil {
			break
		}
		hired = append(hired, w)
		spawning.Go(func() { errs[i] = r.spawn(w) })
	}
	spawning.Wait()
	r.locked(func() { r.workers = slices.DeleteFunc(hired, func(w *worker) bool { return w.process == nil }) })
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	idle := func(w *worker) bool { return w.State != drill.Working }
	if !r.await(r.ctx, settleLimit, func() bool { return !slices.ContainsFunc(r.workers, idle) }) {
		return fmt.Errorf("the workers did not start within %s", settleLimit)
	}
	return nil
}

func (r *run) newWorker(number int) (w *worker, err error) {
	w = &worker{Worker: drill.Worker{Number: number, State: drill.Down}, hand: make(chan drill.Action)}
	if w.lines, err = r.connect(r.ctx, number); err != nil {
		return nil, err
	}
	if w.control, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(r.sockets, fmt.Sprint("control", number))}); err != nil {
		return nil, err
	}
	r.closers = append(r.closers, func() { _ = w.control.Close() })
	if w.supervisor, err = process.Supervise(); err != nil {
		return nil, err
	}
	r.closers = append(r.closers, w.supervisor.Close)
	return w, nil
}

// spawn gives a worker a new process.
func (r *run) spawn(w *worker) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// It inherits no variable, so no setting of ours or of a driver's can send it elsewhere.
	// With one thread each, a fleet leaves a small machine's cores to PostgreSQL.
	p := &workerProcess{ended: make(chan struct{}), Run: w.supervisor.Start(process.Command{
		Args: []string{self, workerCommand, w.control.Addr().String()}, Env: []string{"GOMAXPROCS=1"}, Dir: "/",
	})}
	_ = w.control.SetDeadline(time.Now().Add(settleLimit))
	defer context.AfterFunc(r.ctx, func() { _ = w.control.SetDeadline(time.Now()) })()
	if p.conn, err = w.control.Accept(); err != nil {
		p.Signal(syscall.SIGKILL)
		result := p.Wait()
		return fmt.Errorf("starting worker %d: %w %s%s", w.Number, err, result.Failure, result.Output)
	}
	w.lives++
	r.locked(func() { // so that it misses no upgrade
		w.process = p
		p.send(wire.Order{Setup: r.setup(w)})
	})
	go r.listen(w, p)
	return nil
}

func (r *run) setup(w *worker) *wire.Setup {
	return &wire.Setup{
		Name: fmt.Sprintf("worker-%d.%d", w.Number, w.lives), LeaseOnly: r.options.Mode == gate.Unsafe, Version: r.version,
		Workers: r.options.Workers, Counters: drill.Counters, BatchCounter: drill.BatchCounter, Tenants: drill.Tenants(), LeaseTTL: drill.LeaseTTL,
		DatabaseURL: r.local.DatabaseURL, PostgresSocket: w.postgres.Address(), RedisSocket: w.redis.Address(),
		CarefulSocket: w.careful.Address(), BlindSocket: w.blind.Address(),
	}
}

// listen hears a process out.
func (r *run) listen(w *worker, p *workerProcess) {
	defer close(p.ended)
	defer p.conn.Close()
	for lines := json.NewDecoder(p.conn); ; {
		var report wire.Report
		if lines.Decode(&report) != nil {
			break
		}
		r.locked(func() {
			switch report.News {
			case wire.Ready:
				w.State, w.PID = drill.Working, report.PID
			case wire.Resting:
				p.resting = true
			case wire.Caught:
				r.caught(catch{w, p, report})
			default:
				r.hear(w, p, report)
			}
		})
	}
	result := p.Wait()
	fmt.Fprint(r.progress, result.Output)
	r.locked(func() {
		if w.State, w.PID = drill.Down, 0; !p.doomed {
			r.abort(fmt.Errorf("worker %d ended with status %d, although the drill had not killed it", w.Number, result.Status))
		}
	})
}

// dismiss ends every process. No fault may be under way.
func (r *run) dismiss() {
	r.locked(func() {
		for _, w := range r.workers {
			w.process.doomed = true
			w.process.Signal(syscall.SIGKILL)
		}
	})
	for _, w := range r.workers {
		<-w.process.ended
	}
}
