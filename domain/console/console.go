// Package console is what an operator sees of the production schema, and may
// change in it. It imports no driver. It is not API.
package console

import (
	"context"
	"errors"
	"time"
)

// Store is the port to the production schema.
type Store interface {
	// Read lends a Reader for a limited time. An empty namespace means the default one, or else the first.
	Read(ctx context.Context, namespace string, read func(context.Context, Reader) error) error
	// Apply makes a change and its audit entry in one transaction. It is ErrStale if the
	// subject is no longer as the proposal saw it, or the submission has been applied.
	// It is an UncertainError if the commit was sent and not answered.
	Apply(ctx context.Context, change Change) (entry int64, err error)
}

// Reader reads one namespace. A from is a Page's Next, or "" for the first page.
type Reader interface {
	Scope() Scope
	Backlog(ctx context.Context) (Backlog, error)

	OverdueTicks(ctx context.Context) (int, error)
	Fleet(ctx context.Context) (Fleet, error)
	// AddWork fills in what each replica has and is running.
	AddWork(ctx context.Context, replicas []Replica) error

	Jobs(ctx context.Context, from string) (Page[Job], error)
	// JobsInTrouble lists those that may have a finding, the late ones first.
	JobsInTrouble(ctx context.Context) (Page[Job], error)
	Twins(ctx context.Context) ([]Twins, error)
	// Job takes the job's present name, or a former one.
	Job(ctx context.Context, name string) (Job, error)
	Lanes(ctx context.Context, job Job, from string) (Page[Lane], error)
	// Started finds a key that is in the queue and has no outcome.
	Started(ctx context.Context, job Job, tenant, key string) (Lane, error)
	// RunsWaiting counts the operators' runs that have not ended, for one tenant or for the active ones.
	RunsWaiting(ctx context.Context, job Job, tenant string) (int, error)

	// Ticks returns one Tick for each tenant and time.
	Ticks(ctx context.Context, job Job, tenants []string, times []time.Time) ([]Tick, error)
	// TenantsToShow lists active tenants, first those that lost a tick between two times or are behind.
	TenantsToShow(ctx context.Context, job Job, start, end time.Time, most int) ([]string, error)
	// Losses lists the latest, for one tenant or for all.
	Losses(ctx context.Context, job Job, tenant string) ([]Loss, error)

	Executions(ctx context.Context, filter ExecutionFilter, from string) (Page[Execution], error)
	Execution(ctx context.Context, owner string) (Execution, error)

	Resources(ctx context.Context, from string) (Page[Resource], error)
	Resource(ctx context.Context, key string) (Resource, error)
	// Claims lists the executions that got a token. With onlyTrouble it keeps those that did not commit, and their successors.
	Claims(ctx context.Context, key string, onlyTrouble bool, from string) (Page[Execution], error)

	Effects(ctx context.Context, filter EffectFilter, from string) (Page[Effect], error)
	Effect(ctx context.Context, operation string) (EffectDetail, error)
	// Select takes Search for the start of a key. Unless through is 0, it stops at that id.
	Select(ctx context.Context, filter EffectFilter, through int64) (Selection, error)
	Providers(ctx context.Context) ([]Provider, error)
	Attempts(ctx context.Context, operation, from string) (Page[Attempt], error)

	Markers(ctx context.Context) (Markers, error)
	ActiveTenants(ctx context.Context) (int, error)
	Tenants(ctx context.Context, from string) (Page[Tenant], error)
	Tenant(ctx context.Context, name string) (Tenant, error)

	Audit(ctx context.Context, filter AuditFilter, from string) (Page[AuditEntry], error)
}

// Scope is where and when a Reader reads.
type Scope struct {
	Namespace  string
	Namespaces []string
	Now        time.Time // by PostgreSQL's clock, which is the one that ticks follow
}

// Page is part of a list.
type Page[T any] struct {
	Items []T
	Next  string // "" on the last page
}

// CountLimit is where counting stops, so that a backlog cannot slow the page that reports it.
const CountLimit = 1000

// Backlog is what providers still owe.
type Backlog struct {
	OpenEffects int
	InReview    int
	OldestOpen  *time.Time
}

// Why there is nothing to show yet.
var (
	ErrNotMigrated = errors.New("the production schema is missing or out of date; run jobsafety migrate")
	ErrNewerSchema = errors.New("a newer jobsafety has migrated the production schema; upgrade this one")
	ErrEmpty       = errors.New("no service has connected yet")
)

var (
	// ErrNotFound follows the name of what was looked for.
	ErrNotFound = errors.New("does not exist, or has been pruned")
	// ErrStale means that the subject has changed since the operator saw it.
	ErrStale = errors.New("nothing was changed, because things have moved on since that page was shown")
	// ErrTooSlow means that PostgreSQL is up and did not answer within the console's limit.
	ErrTooSlow = errors.New("PostgreSQL did not finish in time; narrow the filter, or try again")
)

// UncertainError is a failure after which a change may or may not have been made.
type UncertainError struct{ Cause error }

func (e UncertainError) Error() string { return e.Cause.Error() }
func (e UncertainError) Unwrap() error { return e.Cause }

// ConflictError says why the subject's present state does not allow a change.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }
