package drillrun

import (
	"fmt"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
)

// removeTenant takes the tenant of a caught attempt away for a while. Half of the time
// the tenant is back before that attempt commits, so that only its revision has changed.
func (r *run) removeTenant(fault drill.Fault, c catch) {
	defer c.release()
	tenant := drill.Tenants()[c.attempt.Counter]
	if !r.changeAuthority(func() error { return r.authority.SetTenant(r.ctx, tenant, false) }) {
		return
	}
	r.locked(func() { r.fired(fault, "Worker %d: %s (%s).", c.worker.Number, fault.Kind.Phrase(), tenant) })
	if fault.Worker%2 == 0 {
		c.release()
	}
	pause(r.ctx, fault.For)
	r.changeAuthority(func() error { return r.authority.SetTenant(r.ctx, tenant, true) })
}

// excludeVersion rolls the next version out to every worker, while a caught attempt still has the old one.
func (r *run) excludeVersion(fault drill.Fault, c catch) {
	defer c.release()
	r.changeAuthority(func() error {
		next := r.version + 1
		if err := r.authority.RaiseCheckpointSchema(r.ctx, next); err != nil {
			return err
		}
		r.locked(func() {
			r.version = next
			for _, w := range r.workers {
				w.process.send(wire.Order{Upgrade: next})
			}
		})
		if err := r.authority.RaiseMinWriter(r.ctx, next); err != nil {
			return err
		}
		r.locked(func() {
			r.fired(fault, "Worker %d: %s; the minimum is now %d.", c.worker.Number, fault.Kind.Phrase(), next)
		})
		return nil
	})
}

// changeAuthority waits for the servers to be up, and ends the drill if the change still fails.
func (r *run) changeAuthority(change func() error) bool {
	r.server.Lock()
	defer r.server.Unlock()
	err := change()
	if err != nil {
		r.abort(fmt.Errorf("changing who may write: %w", err))
	}
	return err == nil
}
