package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
)

// Action is a kind of change, named as the audit log stores it.
type Action string

// The actions on a job, on effects, on a provider, on a tenant, and on the namespace.
const (
	RunNow   Action = "run-now"
	Pause    Action = "pause"
	Resume   Action = "resume"
	RunTicks Action = "run-ticks"
	GiveUp   Action = "give-up"

	LookUp        Action = "look-up"
	MarkApplied   Action = "mark-applied"
	Resend        Action = "resend"
	Abandon       Action = "abandon"
	RetryCallback Action = "retry-callback"
	SettleAll     Action = "settle-all"

	Hold    Action = "hold"
	Release Action = "release"

	AddTenant    Action = "add-tenant"
	RemoveTenant Action = "remove-tenant"

	MoveHome              Action = "move-home"
	RaiseCheckpointSchema Action = "raise-checkpoint-schema"
	RaiseMinWriter        Action = "raise-min-writer"
	AdvanceEpoch          Action = "advance-epoch"
)

// MaxText is the most characters that a reason or a receipt may have.
const MaxText = 1000

// Request is a change that an operator is considering.
type Request struct {
	Action  Action
	Subject string // a job, an operation id, a provider or a tenant
	Value   string // a region, a version, the tenant to run a job for, or what to do to many effects

	Key         string             // of the tick or request to give up; or the start of the keys of many effects
	First, Last string             // the times of the ticks to run
	State       engine.EffectState // of many effects
	Through     int64              // the last of them; 0 until a proposal has chosen it
}

// Proposal is a request, and what it would do as things stand.
type Proposal struct {
	Request
	Namespace   string
	Question    string
	Consequence string
	Warning     string
	Detail      string // for the audit log
	// Seen differs whenever the facts behind the texts do.
	Seen string

	// The subject as it was read, for the store's own guard.
	Job     Job
	Ticks   []time.Time
	Effect  Effect
	Tenant  Tenant
	Markers Markers
	Version int // Value, for a rollout marker
}

func (p *Proposal) warn(sentence string) { p.Warning = strings.TrimSpace(p.Warning + " " + sentence) }

// Confirmation is what an operator sends from a proposal's page.
type Confirmation struct {
	Seen       string
	Submission string // random, and the same when one page is sent twice
	Actor      string
	Reason     string
	Receipt    string // for MarkApplied
}

// Change is a confirmed proposal.
type Change struct {
	Proposal     Proposal
	Confirmation Confirmation
}

// Propose says what a request would do, or why it cannot be done.
func Propose(ctx context.Context, r Reader, request Request) (Proposal, error) {
	p := Proposal{Request: request, Namespace: r.Scope().Namespace}
	var err error
	switch request.Action {
	case RunNow, Pause, Resume, RunTicks, GiveUp:
		err = p.forJob(ctx, r)
	case LookUp, MarkApplied, Resend, Abandon, RetryCallback:
		err = p.forEffect(ctx, r)
	case SettleAll:
		err = p.forManyEffects(ctx, r)
	case Hold, Release:
		err = p.forProvider(ctx, r)
	case AddTenant, RemoveTenant:
		err = p.forTenant(ctx, r)
	case MoveHome, RaiseCheckpointSchema, RaiseMinWriter, AdvanceEpoch:
		err = p.forMarkers(ctx, r)
	default:
		err = input.Error("there is no such action; start from a button in the console")
	}
	return p, err
}

// Confirm makes a change if its subject is as the operator saw it, and returns its
// audit entry. Sent again, a confirmation changes nothing and returns the same entry.
func Confirm(ctx context.Context, store Store, namespace string, request Request, c Confirmation) (entry int64, err error) {
	if err := c.validate(); err != nil {
		return 0, err
	}
	var p Proposal
	err = store.Read(ctx, namespace, func(ctx context.Context, r Reader) (err error) {
		if p, err = Propose(ctx, r, request); err == nil && p.Seen != c.Seen {
			return ErrStale
		}
		if err == nil && p.Effect.InCall(r.Scope().Now) {
			return ErrInCall
		}
		return err
	})
	if err == nil {
		entry, err = store.Apply(ctx, Change{p, c})
	}
	if _, conflict := errors.AsType[ConflictError](err); !conflict && !errors.Is(err, ErrStale) {
		return entry, err
	}

	// What got in the way may be this very confirmation, sent a moment earlier.
	refused := err
	err = store.Read(ctx, namespace, func(ctx context.Context, r Reader) error {
		earlier, err := r.Audit(ctx, AuditFilter{Submission: c.Submission}, "")
		if err != nil {
			return err
		}
		if len(earlier.Items) == 0 {
			return refused
		}
		entry = earlier.Items[0].ID
		return nil
	})
	return entry, err
}

func (c *Confirmation) validate() error {
	// A browser counts a line break as one character, and sends two.
	c.Reason, c.Receipt = strings.TrimSpace(strings.ReplaceAll(c.Reason, "\r\n", "\n")), strings.TrimSpace(c.Receipt)
	switch {
	case c.Submission == "" || len(c.Submission) > 64:
		return input.Error("a change must be sent from its confirmation page")
	case c.Reason == "":
		return input.Error("give a reason; it goes into the audit log")
	case utf8.RuneCountInString(c.Reason) > MaxText, utf8.RuneCountInString(c.Receipt) > MaxText:
		return input.Error(fmt.Sprintf("a reason or a receipt may have %d characters", MaxText))
	}
	return nil
}
