package checkrun

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/trace"
	"github.com/jobsafety/jobsafety/infra/harness/process"
)

// shared serves all tests, whose checks take turns.
var (
	started *Servers
	shared  = sync.OnceValues(func() (_ *Servers, err error) {
		started, err = Start(context.Background(), Options{ForTests: true})
		return started, err
	})
)

func TestMain(m *testing.M) {
	process.SuperviseIfAsked()
	logging.Disable()
	code := m.Run()
	if started != nil {
		_ = started.Close()
	}
	os.Exit(code)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// script is a job with one request on each line: SQL, "redis …", "POST path body [key]" or "GET path".
// After "need", a request that finds or changes nothing ends the job. After "await", it is sent again until it does.
func script(lines string) Func {
	return func(ctx context.Context, getenv func(string) string) error {
		db, err := pgx.Connect(ctx, getenv("DATABASE_URL")+"&default_query_exec_mode=simple_protocol")
		if err != nil {
			return err
		}
		defer db.Close(ctx)
		rdb := redis.NewClient(&redis.Options{Addr: getenv("REDIS_HOST") + ":" + getenv("REDIS_PORT"), Protocol: 2, DisableIdentity: true, MaxRetries: -1})
		defer rdb.Close()
		send := func(line string) (found bool, err error) {
			switch words := strings.Fields(line); words[0] {
			case "redis":
				var args []any
				for _, word := range words[1:] {
					args = append(args, word)
				}
				if err := rdb.Do(ctx, args...).Err(); err != redis.Nil { //nolint:errorlint // It is never wrapped.
					return true, err
				}
				return false, nil
			case "POST", "GET":
				return true, call(ctx, getenv("PROVIDER_URL"), append(words, "", ""))
			}
			tag, err := db.Exec(ctx, line)
			return tag.RowsAffected() > 0, err
		}
		for line := range strings.Lines(strings.NewReplacer("$TICK", getenv("JOBSAFETY_TICK"), "$RANDOM", "r0"+rand.Text()).Replace(strings.TrimSpace(lines))) {
			line, needed := strings.CutPrefix(strings.TrimSpace(line), "need ")
			line, awaited := strings.CutPrefix(line, "await ")
			found, err := send(line)
			for awaited && !found && err == nil {
				found, err = send(line)
			}
			if err != nil || needed && !found {
				return err
			}
		}
		return nil
	}
}

func call(ctx context.Context, provider string, words []string) error {
	request, err := http.NewRequestWithContext(ctx, words[0], provider+words[1], strings.NewReader(words[2]))
	if err != nil {
		return err
	}
	request.Header.Set("Idempotency-Key", words[3])
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// jobOf takes the lines of a check file other than command and schema.
func jobOf(t testing.TB, file, schema string, command Program) Job {
	return Job{File: must(check.Parse([]byte("command: x\nschema: schema.sql\n"+file), time.Now()))(t), Schema: schema, Command: command}
}

// run checks a job in the cases named, such as "crash/same", or else in all.
func run(t testing.TB, job Job, cases string) (check.Report, error) {
	var options check.Options
	for title := range strings.FieldsSeq(cases) {
		fault, mode, _ := strings.Cut(title, "/")
		options.Only = append(options.Only, check.Case{Fault: check.Fault(fault), Mode: check.Mode(mode)})
	}
	return must(shared())(t).Check(t.Context(), job, options)
}

// outcome is a report in a line: the verdict of the cases that were tried, and all that it says.
func outcome(r check.Report) string {
	verdict, texts := r.Verdict, r.Reasons
	if len(texts) == 1 && strings.HasPrefix(texts[0], "Only some") && r.Findings == nil {
		verdict = trace.Held
	}
	for _, f := range r.Findings {
		texts = append(texts, f.Case().Title(), "at "+f.Step, "got "+f.Got, f.Advice)
	}
	return string(verdict) + ": " + strings.Join(append(texts, r.Masks...), " | ")
}

// expect wants each part of want, which "…" separates.
func expect(t testing.TB, got, want string) {
	t.Helper()
	for part := range strings.SplitSeq(want, "…") {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %s", part, got)
		}
	}
}
