package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobsafety/jobsafety/infra/internal/postgres"
)

// Config describes a service's jobs and providers. A zero field takes its default.
type Config struct {
	Jobs []Job
	// Providers are named by [Effect.Provider]. The name is part of each effect's
	// identity, so renaming a provider forgets what it has been sent.
	Providers map[string]Provider
	// OnReceipt runs in the transaction that stores an effect's receipt, so its writes
	// land exactly once. It has 5 seconds. If it fails it is called again with
	// backoff, and the provider is not.
	OnReceipt func(ctx context.Context, tx Tx, receipt Receipt) error
	// OnDeclined is OnReceipt for an effect that its provider declines or an operator abandons.
	OnDeclined func(ctx context.Context, tx Tx, decline Decline) error

	// Namespace keeps services that share servers apart. The default is "default".
	Namespace string
	// Replica names this process in the console. The default is its host and pid.
	Replica string
	// Region, if set, lets this replica run jobs only while it is the write home.
	// See [Authority.MoveHome].
	Region string
	// Version, if set, lets this replica run jobs only while it is between the minimum
	// writer and the checkpoint schema. Both start at 1.
	Version int

	// LeaseTTL is about how long a dead replica holds up a job. The default is
	// 15 seconds, and the least is 1. A job may run for much longer.
	LeaseTTL time.Duration
	// CommitTimeout is how long a commit may take, from the call. The default is 30 seconds.
	// A replica that cannot use PostgreSQL for that long gives up its leases.
	CommitTimeout time.Duration
	// DrainTimeout is how long Run lets work go on after its context has ended,
	// before it cancels that work. The default is 20 seconds.
	DrainTimeout time.Duration
	// PollInterval is the time between an idle replica's queries. The default is 1 second.
	// Ticks begin on time whatever it is; requests and new tenants wait for the next query.
	PollInterval time.Duration
	// MaxJobs bounds the executions that Run has going at once. The default is 8.
	// The jobs that are due share them equally, and the last is kept for a job that has none.
	MaxJobs int

	// ProviderTimeout bounds the calls of one attempt at an effect. The default is 30 seconds.
	ProviderTimeout time.Duration
	// MaxProviderCalls bounds this replica's calls at once to each provider. The default is 4.
	MaxProviderCalls int
	// EffectRetry ends in manual review. The default is 20 attempts, from 1 second to 1 hour apart.
	// Waiting for a provider that turns everything away costs no attempt.
	EffectRetry Retry

	// KeepHistory is how long executions are kept. The default is 30 days, and the least is 1 hour.
	KeepHistory time.Duration
	// KeepKeys is how long the ticks and trigger keys that this replica finishes, and the effects that it enqueues,
	// are remembered, and so cannot act again. The default is 400 days, and the least is KeepHistory.
	KeepKeys time.Duration

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Metrics, if set, is where New registers the client's metrics.
	Metrics prometheus.Registerer
}

// Retry says how often something is tried. The wait doubles from Backoff up to MaxBackoff.
type Retry struct {
	MaxAttempts int // counting the first
	Backoff     time.Duration
	MaxBackoff  time.Duration
}

const (
	day = 24 * time.Hour
	// longest keeps sums of durations from overflowing.
	longest = 100 * 365 * day
	// maxText bounds a resource, tenant, region or trigger key, in bytes, so that index entries fit.
	maxText = 512
)

// resolve fills in the defaults, and notes all that is wrong.
func (c Config) resolve(p *problems) Config {
	c.Namespace, c.Logger = cmp.Or(c.Namespace, postgres.DefaultNamespace), cmp.Or(c.Logger, slog.Default())
	p.name("Namespace", c.Namespace)
	if c.Replica == "" {
		host, _ := os.Hostname() // without one the pid alone is still a name
		c.Replica = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
	p.add(checkText("Replica", c.Replica))
	if c.Region != "" {
		p.add(checkText("Region", c.Region))
	}
	bound(p, "Version", &c.Version, 0, 0, 1<<31-1)
	bound(p, "LeaseTTL", &c.LeaseTTL, 15*time.Second, time.Second, day)
	bound(p, "CommitTimeout", &c.CommitTimeout, 30*time.Second, time.Second, day)
	bound(p, "DrainTimeout", &c.DrainTimeout, 20*time.Second, time.Millisecond, day)
	bound(p, "PollInterval", &c.PollInterval, time.Second, 10*time.Millisecond, 30*time.Second)
	bound(p, "MaxJobs", &c.MaxJobs, 8, 1, 1000)
	bound(p, "ProviderTimeout", &c.ProviderTimeout, 30*time.Second, 100*time.Millisecond, time.Hour)
	bound(p, "MaxProviderCalls", &c.MaxProviderCalls, 4, 1, 1000)
	bound(p, "KeepHistory", &c.KeepHistory, 30*day, time.Hour, longest)
	bound(p, "KeepKeys", &c.KeepKeys, max(400*day, c.KeepHistory), c.KeepHistory, longest)
	c.EffectRetry = c.EffectRetry.resolve(p, "EffectRetry", Retry{20, time.Second, time.Hour})

	if len(c.Jobs) == 0 && len(c.Providers) == 0 {
		p.addf("there are no Jobs and no Providers")
	}
	c.Providers = maps.Clone(c.Providers)
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		p.name("a provider's name", name)
		if err := checkProvider(c.Providers[name]); err != nil {
			p.addf("provider %q: %w", name, err)
		}
	}
	return c
}

func (r Retry) resolve(p *problems, field string, defaults Retry) Retry {
	bound(p, field+".MaxAttempts", &r.MaxAttempts, defaults.MaxAttempts, min(defaults.MaxAttempts, 1), 10_000)
	bound(p, field+".Backoff", &r.Backoff, min(defaults.Backoff, cmp.Or(r.MaxBackoff, longest)), time.Millisecond, 30*day)
	bound(p, field+".MaxBackoff", &r.MaxBackoff, max(defaults.MaxBackoff, r.Backoff), r.Backoff, 30*day)
	return r
}

// problems gathers every mistake, so that one run of the program shows them all.
type problems []error

func (p *problems) add(err error) {
	if err != nil {
		*p = append(*p, err)
	}
}

func (p *problems) addf(format string, args ...any) { p.add(fmt.Errorf(format, args...)) }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)

func (p *problems) name(what, name string) {
	if !namePattern.MatchString(name) {
		p.addf("%s is %q; it needs 1 to 100 letters, digits, '_', '.' or '-', and starts with a letter or digit", what, name)
	}
}

func bound[T int | time.Duration](p *problems, field string, value *T, fallback, least, most T) {
	if *value = cmp.Or(*value, fallback); *value < least || *value > most {
		p.addf("%s is %v; it must be from %v to %v", field, *value, least, most)
	}
}

func checkText(what, text string) error {
	if text == "" || len(text) > maxText || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s needs 1 to %d bytes of UTF-8, without control characters", what, maxText)
	}
	return nil
}

func checkProvider(provider Provider) error {
	if isNil(provider) {
		return errors.New("it is nil")
	}
	if provider.Guarantees().DeduplicatesFor < 0 {
		return errors.New("DeduplicatesFor is negative")
	}
	if hook, ok := provider.(interface{ check() error }); ok {
		return hook.check()
	}
	return nil
}

// isNil also sees a nil pointer inside an interface.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
