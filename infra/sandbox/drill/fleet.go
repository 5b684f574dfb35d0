package drill

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

// sendLimit bounds a write to a worker that has stopped reading.
const sendLimit = time.Second

// worker is a place in the fleet. The run's lock guards it, but the fault that has taken it may read process without.
type worker struct {
	drill.Worker
	lines
	process *process
	lives   int
	taken   bool              // by a fault
	wanted  int               // by people, who go before the plan
	hand    chan drill.Action // read by a freeze while it lasts
}

// process is one life of a worker.
type process struct {
	localserver.Child
	orders *os.File
	ended  chan struct{} // closed once all that it said has been heard

	resting, doomed bool
}

// send drops an order that cannot be written: the process is dead or dying, and listen deals with that.
func (p *process) send(order wire.Order) {
	_ = p.orders.SetWriteDeadline(time.Now().Add(sendLimit))
	_ = json.NewEncoder(p.orders).Encode(order)
}

// hire starts every worker, and waits until all are at work.
func (r *run) hire() error {
	for number := 1; number <= r.options.Workers; number++ {
		lines, err := r.connect(r.ctx, number)
		if err != nil {
			return err
		}
		w := &worker{Worker: drill.Worker{Number: number, State: drill.Down}, lines: lines, hand: make(chan drill.Action)}
		if err := r.spawn(w); err != nil {
			return err
		}
		r.locked(func() { r.workers = append(r.workers, w) })
	}
	idle := func(w *worker) bool { return w.State != drill.Working }
	if !r.await(r.ctx, settleLimit, func() bool { return !slices.ContainsFunc(r.workers, idle) }) {
		return fmt.Errorf("the workers did not start within %s", settleLimit)
	}
	return nil
}

// spawn gives a worker a new process.
func (r *run) spawn(w *worker) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stdin, orders, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	reports, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, orders.Close())
	}
	defer stdout.Close()

	w.lives++
	err = json.NewEncoder(orders).Encode(wire.Setup{
		Name: fmt.Sprintf("worker-%d.%d", w.Number, w.lives), LeaseOnly: r.options.Mode == gate.Unsafe,
		Workers: r.options.Workers, Counters: drill.Counters, LeaseTTL: drill.LeaseTTL,
		PostgresSocket: w.postgres.Socket, RedisSocket: w.redis.Socket, ProviderSocket: w.provider.Socket,
		DatabaseURL: r.servers.DatabaseURL, CarefulURL: r.careful.URL, BlindURL: r.blind.URL,
	})
	p := &process{orders: orders, ended: make(chan struct{})}
	if err == nil {
		// It inherits no variable, so no setting of ours or of a driver's can send it elsewhere.
		// With one thread each, a fleet leaves a small machine's cores to PostgreSQL.
		p.Child, err = localserver.Spawn(&exec.Cmd{
			Path: self, Args: []string{self, workerCommand}, Env: []string{"GOMAXPROCS=1"}, Dir: "/",
			Stdin: stdin, Stdout: stdout, Stderr: r.progress,
		})
	}
	if err != nil {
		return errors.Join(fmt.Errorf("starting worker %d: %w", w.Number, err), orders.Close(), reports.Close())
	}
	r.locked(func() { w.process, w.PID = p, p.PID() })
	go r.listen(w, p, reports)
	return nil
}

// listen hears a process out.
func (r *run) listen(w *worker, p *process, reports *os.File) {
	defer close(p.ended)
	defer reports.Close()
	defer p.orders.Close()
	for lines := json.NewDecoder(reports); ; {
		var report wire.Report
		if lines.Decode(&report) != nil {
			break
		}
		r.locked(func() {
			switch report.News {
			case wire.Ready:
				w.State = drill.Working
			case wire.Resting:
				p.resting = true
			case wire.Caught:
				r.caught(catch{w, p, report})
			default:
				r.hear(w, p, report)
			}
		})
	}
	exit := p.Wait()
	r.locked(func() {
		if w.State, w.PID = drill.Down, 0; !p.doomed {
			r.abort(fmt.Errorf("worker %d ended although the drill had not killed it: %v", w.Number, exit)) //nolint:errorlint // exit may be nil
		}
	})
}

// dismiss ends every process. No fault may be under way.
func (r *run) dismiss() {
	r.locked(func() {
		for _, w := range r.workers {
			w.process.doomed = true
			_ = w.process.orders.Close()
		}
	})
	for _, w := range r.workers {
		if err := w.process.Stop(); err != nil {
			fmt.Fprintln(r.progress, err)
		}
		<-w.process.ended
	}
}
