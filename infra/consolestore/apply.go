package consolestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

const (
	recordSQL = `INSERT INTO jobsafety.audit_log (namespace, actor, action, subject, detail, reason, submission)
VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id`

	revisionSQL = `SELECT coalesce((SELECT revision FROM jobsafety.tenants WHERE namespace = $1 AND tenant = $2), 0)`
)

// Apply implements [console.Store]. The audit entry goes first: it makes a second
// copy of the submission wait and fail, and a change of authority belongs last.
func (s *Store) Apply(ctx context.Context, change console.Change) (entry int64, err error) {
	p, c := change.Proposal, change.Confirmation
	err = s.limited(ctx, func(ctx context.Context) error {
		var committing bool
		err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, limitsSQL); err != nil {
				return err
			}
			if p.Action == console.SettleAll { // first, since its entry has the count; a second copy is rolled back
				if err := s.settleAll(ctx, tx, &p, c); err != nil {
					return err
				}
			}
			err := tx.QueryRow(ctx, recordSQL, p.Namespace, c.Actor, string(p.Action), p.Subject, p.Detail, c.Reason, c.Submission).Scan(&entry)
			if err != nil {
				return err
			}
			err = s.apply(ctx, tx, p, c)
			committing = err == nil
			return err
		})
		if err != nil && committing {
			return console.UncertainError{Cause: err}
		}
		if errors.Is(err, postgres.ErrStale) || hasCode(err, codeUniqueViolation) {
			return console.ErrStale
		}
		return err
	})
	return entry, err
}

func (s *Store) apply(ctx context.Context, tx pgx.Tx, p console.Proposal, c console.Confirmation) error {
	store := s.engineStore(p.Namespace)
	operator := store.Operator(tx)
	seen := postgres.SeenEffect{
		ID: engine.OperationID(p.Effect.Operation), State: p.Effect.State, Attempts: p.Effect.Attempts, Directive: p.Effect.Directive,
	}
	switch p.Action {
	case console.RunNow:
		return unlessAllQueued(operator.RequestRun(ctx, p.Job.ID, p.Value))
	case console.RunTicks:
		return unlessAllQueued(operator.RequestTicks(ctx, p.Job.ID, p.Value, p.Ticks))
	case console.GiveUp:
		return operator.GiveUpTick(ctx, p.Job.ID, p.Value, p.Key, "given up by "+c.Actor+": "+c.Reason)
	case console.Pause, console.Resume:
		return operator.SetPaused(ctx, p.Job.ID, p.Action == console.Pause)
	case console.LookUp:
		return operator.LookUpEffect(ctx, seen)
	case console.MarkApplied:
		return operator.MarkEffectApplied(ctx, seen, receiptOf(c))
	case console.Resend:
		if p.Warning == "" { // the operator accepted no risk, and the window may end before a replica gets to it
			return operator.RetryEffect(ctx, seen)
		}
		return operator.ResendEffect(ctx, seen)
	case console.Abandon:
		return operator.AbandonEffect(ctx, seen)
	case console.RetryCallback:
		return operator.RetryCallback(ctx, seen.ID)
	case console.SettleAll: // which is done by now
		return nil
	case console.Hold:
		return operator.HoldProvider(ctx, p.Subject)
	case console.Release:
		return operator.ReleaseProvider(ctx, p.Subject)
	default:
		return changeAuthority(ctx, tx, store.Authority(tx), p)
	}
}

func receiptOf(c console.Confirmation) string {
	return cmp.Or(c.Receipt, "marked as applied by "+c.Actor)
}

var bulkActions = map[console.Action]postgres.EffectAction{
	console.LookUp: postgres.LookUp, console.MarkApplied: postgres.MarkApplied, console.Resend: postgres.Retry,
	console.ResendAnyway: postgres.Resend, console.Abandon: postgres.Abandon, console.Reassign: postgres.Reassign,
}

// settleAll also writes the number of effects that it changed into the proposal's detail.
func (s *Store) settleAll(ctx context.Context, tx pgx.Tx, p *console.Proposal, c console.Confirmation) error {
	filter := postgres.EffectFilter{Provider: p.Subject, KeyPrefix: p.Key, Through: p.Through}
	if p.State != console.Open {
		filter.State = p.State
	}
	action, receipt := bulkActions[console.Action(p.Value)], ""
	if action == postgres.MarkApplied {
		receipt = receiptOf(c)
	}
	changed, err := s.engineStore(p.Namespace).Operator(tx).SettleEffects(ctx, filter, action, receipt)
	if errors.Is(err, postgres.ErrStale) {
		return console.ConflictError("none of these effects is in a state that allows this")
	}
	p.Detail = fmt.Sprintf("%s: %s %s", p.Value, console.Plural(changed, "effect"), p.Detail)
	return err
}

// unlessAllQueued names the one reason why a run adds nothing. Asking again would not help.
func unlessAllQueued(err error) error {
	if errors.Is(err, postgres.ErrStale) {
		return console.ErrAllQueued
	}
	return err
}

func changeAuthority(ctx context.Context, tx pgx.Tx, authority postgres.Authority, p console.Proposal) error {
	if err := holdAsSeen(ctx, tx, authority, p); err != nil {
		return err
	}
	switch p.Action {
	case console.AddTenant, console.RemoveTenant:
		return authority.SetTenant(ctx, p.Subject, p.Action == console.AddTenant)
	case console.MoveHome:
		return authority.MoveHome(ctx, p.Value)
	case console.RaiseCheckpointSchema:
		return authority.RaiseCheckpointSchema(ctx, p.Version)
	case console.RaiseMinWriter:
		return authority.RaiseMinWriter(ctx, p.Version)
	case console.AdvanceEpoch:
		return authority.AdvanceEpoch(ctx)
	default:
		return fmt.Errorf("the action %q is not known", p.Action)
	}
}

// holdAsSeen shuts out other changes of authority, and then checks that none came first.
func holdAsSeen(ctx context.Context, tx pgx.Tx, authority postgres.Authority, p console.Proposal) error {
	if err := authority.Lock(ctx); err != nil {
		return err
	}
	m, revision := p.Markers, p.Tenant.Revision
	var err error
	if p.Action == console.AddTenant || p.Action == console.RemoveTenant {
		err = tx.QueryRow(ctx, revisionSQL, p.Namespace, p.Subject).Scan(&revision)
	} else {
		err = tx.QueryRow(ctx, markersSQL, p.Namespace).Scan(&m.Epoch, &m.HomeRegion, &m.RegionEpoch, &m.MinWriter, &m.CheckpointSchema)
	}
	if err == nil && (m != p.Markers || revision != p.Tenant.Revision) {
		return console.ErrStale
	}
	return err
}
