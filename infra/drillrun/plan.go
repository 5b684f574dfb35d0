package drillrun

import (
	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// followPlan inflicts the seed's faults until the time is up. They overlap, but leave one worker to take over.
func (r *run) followPlan() {
	room := make(chan struct{}, r.options.Workers-1)
	for fault := range drill.Plan(r.options.Seed, r.options.Workers) {
		if !pause(r.hurting, fault.After) {
			return
		}
		select {
		case <-r.hurting.Done():
			return
		case room <- struct{}{}:
		}
		r.faults.Go(func() {
			defer func() { <-room }()
			r.inflict(fault)
		})
	}
}

// inflict returns when the fault is over.
func (r *run) inflict(fault drill.Fault) {
	switch fault.Kind {
	case drill.FlushRedis, drill.KillRedis, drill.CrashPostgres:
		r.hitServer(fault)
	case drill.FreezeHolding, drill.KillHolding, drill.RemoveTenant, drill.ExcludeVersion:
		r.hitHolder(fault, wire.Holding)
	case drill.FreezeInTransaction:
		r.hitHolder(fault, wire.InTransaction)
	default:
		r.hitWorker(fault)
	}
}

// hitHolder keeps other faults from aiming at its counter, or they would catch the successor.
func (r *run) hitHolder(fault drill.Fault, point wire.Point) {
	counter, ok := r.pick(fault.Counter, drill.Counters, func(counter int) bool {
		if fault.Kind == drill.RemoveTenant && drill.Tenants()[counter] == "" {
			return false
		}
		free := !r.aimedAt[counter]
		r.aimedAt[counter] = true
		return free
	})
	if !ok {
		return
	}
	defer r.locked(func() { delete(r.aimedAt, counter) })
	c, ok := r.trap(wire.Trap{Point: point, Counter: counter}, (*worker).free, (*worker).take)
	if !ok {
		return
	}
	defer r.leave(c.worker)
	switch fault.Kind {
	case drill.KillHolding:
		r.kill(c.worker, fault, &c)
	case drill.RemoveTenant:
		r.removeTenant(fault, c)
	case drill.ExcludeVersion:
		r.excludeVersion(fault, c)
	default:
		r.freeze(c.worker, fault, &c)
	}
}

func (r *run) hitWorker(fault drill.Fault) {
	number, ok := r.pick(fault.Worker, len(r.workers), func(number int) bool { return r.workers[number-1].take() })
	if !ok {
		return
	}
	w := r.workers[number-1]
	defer r.leave(w)
	switch fault.Kind {
	case drill.FreezeAnywhere:
		r.freeze(w, fault, nil)
	case drill.KillAnywhere:
		r.kill(w, fault, nil)
	default:
		r.hitLine(w, fault)
	}
}
