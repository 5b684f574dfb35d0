package jobs_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// sending is a provider that promises nothing.
type sending func() (jobs.Reply, error)

func (sending) Guarantees() jobs.Guarantees { return jobs.Guarantees{} }

func (s sending) Send(context.Context, string, []byte) (jobs.Reply, error) { return s() }

func (sending) LookUp(context.Context, string) (jobs.Reply, error) {
	return jobs.Reply{}, errors.ErrUnsupported
}

func TestErrorsAndRepliesThatTheDatabaseCannotSpellStopNothing(t *testing.T) {
	const text, escaped = "reçu 5 € 😀", `re\u00e7u 5 \u20ac \U0001f600`
	for _, encoding := range []string{"LATIN1", "EUC_JP"} {
		t.Run(encoding, func(t *testing.T) {
			w := newWorld(t)
			w.exec(`CREATE DATABASE ` + w.schema() + ` TEMPLATE template0 ENCODING ` + encoding)
			w = w.withPool(func(c *pgxpool.Config) {
				c.ConnConfig.Database, c.ConnConfig.RuntimeParams["client_encoding"] = w.schema(), "UTF8"
				delete(c.ConnConfig.RuntimeParams, "search_path")
			})
			w.Pool = w.pool
			et.Must(t, jobs.Migrate(t.Context(), w.pool))

			var sends, callbacks atomic.Int32
			config := only(jobs.Job{Cron: "@every 1s", Retry: jobs.Retry{MaxAttempts: 1}, Work: func(context.Context, *jobs.Run) error { return errors.New(text) }})
			config.EffectRetry = jobs.Retry{Backoff: time.Millisecond}
			config.Providers = map[string]jobs.Provider{et.Provider: sending(func() (jobs.Reply, error) {
				if sends.Add(1) == 1 {
					return jobs.Reply{Answer: jobs.NotApplied, Text: text}, nil
				}
				return jobs.Reply{Answer: jobs.Applied, Text: text}, nil
			})}
			config.OnReceipt = func(_ context.Context, _ jobs.Tx, receipt jobs.Receipt) error {
				et.Want(t, "receipt", receipt.Text, text)
				if callbacks.Add(1) == 1 {
					return errors.New(text)
				}
				return nil
			}
			et.Must(t, w.enqueue(config, "first", jobs.Effect{Provider: et.Provider, Key: "a", Body: text}))
			w.start(config)

			w.await(`SELECT receipt FROM jobsafety.effects WHERE namespace = $1`, escaped)
			et.Want(t, "sends", sends.Load(), 2)
			et.Want(t, "callbacks", callbacks.Load(), 2)
			w.await(`SELECT DISTINCT error FROM jobsafety.ticks WHERE namespace = $1 AND outcome = 'GAVE_UP'`, "DOMAIN_FAILURE: the job failed: "+escaped)
		})
	}
}
