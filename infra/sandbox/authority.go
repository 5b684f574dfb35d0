package sandbox

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/infra/sandbox/internal/traffic"
)

func (w *world) removeTenant(ctx context.Context, _ scenario.Move) error {
	return w.noteAuthority(ctx, w.store.Authority(w.host.pool).SetTenant(ctx, scenario.Tenant, false))
}

func (w *world) moveRegion(ctx context.Context, m scenario.Move) error {
	return w.noteAuthority(ctx, w.store.Authority(w.host.pool).MoveHome(ctx, m.Region))
}

func raisesSchema(now lab.Snapshot, m scenario.Move) bool {
	return m.Version > now.Authority.CheckpointSchema && m.Version <= scenario.MaxVersion
}

func (w *world) raiseSchema(ctx context.Context, m scenario.Move) error {
	return w.noteAuthority(ctx, w.store.Authority(w.host.pool).RaiseCheckpointSchema(ctx, m.Version))
}

func raisesWriter(now lab.Snapshot, m scenario.Move) bool {
	return m.Version > now.Authority.MinWriter && m.Version <= now.Authority.CheckpointSchema
}

func (w *world) raiseWriter(ctx context.Context, m scenario.Move) error {
	return w.noteAuthority(ctx, w.store.Authority(w.host.pool).RaiseMinWriter(ctx, m.Version))
}

func (w *world) advanceEpoch(ctx context.Context, _ scenario.Move) error {
	return w.noteAuthority(ctx, w.store.Authority(w.host.pool).AdvanceEpoch(ctx))
}

// noteAuthority reads back what a change made of the authority tables.
func (w *world) noteAuthority(ctx context.Context, changeErr error) error {
	if changeErr != nil {
		return changeErr
	}
	rows, err := w.readRows(traffic.With(ctx, nil))
	w.authority = rows.Authority
	w.note(lab.Event{Kind: lab.AuthorityEvent, Authority: rows.Authority})
	return err
}
