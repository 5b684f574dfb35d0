package proxy_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jobsafety/jobsafety/infra/harness/proxy"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestALostReplyHasExecutedAndItsLocksAreGone(t *testing.T) {
	t.Parallel()
	tap, ctx := newTap(t, proxy.Postgres, "INSERT"), t.Context()
	direct := must(pgx.Connect(ctx, servertest.Shared(t).DatabaseURL))(t)
	defer direct.Close(ctx)
	must(direct.Exec(ctx, "CREATE TABLE lost (n int)"))(t)

	conn := must(pgconn.Connect(ctx, tap.url))(t)
	defer conn.Close(ctx)
	pipeline := conn.StartPipeline(ctx)
	for _, statement := range []string{"SELECT pg_advisory_lock(77)", "INSERT INTO lost VALUES (1)", "DELETE FROM lost"} {
		pipeline.SendQueryParams(statement, nil, nil, nil, nil)
		pipeline.SendPipelineSync()
	}
	check(t, pipeline.Flush())
	if first, ok := must(pipeline.GetResults())(t).(*pgconn.ResultReader); !ok || first.Read().Err != nil {
		t.Error("the reply before the lost one did not arrive")
	}
	if pipeline.Close() == nil {
		t.Error("the connection was not cut")
	}
	var rows int
	var free bool
	check(t, direct.QueryRow(ctx, "SELECT count(*), pg_try_advisory_lock(77) FROM lost").Scan(&rows, &free))
	if rows != 1 || !free {
		t.Errorf("%d rows, lock free: %t; want the INSERT alone to have run, and the session gone", rows, free)
	}
}

func TestAClosedValveHoldsRequestsAndLosesNone(t *testing.T) {
	t.Parallel()
	tap := newTap(t, proxy.Redis, "")
	tap.valve.Close()
	conn := tap.dial(t)
	must(io.WriteString(conn, "INCR held\r\nINCR held\r\n"))(t)
	check(t, conn.Close())
	servertest.Eventually(t, "the first request", func() bool {
		tap.mu.Lock()
		defer tap.mu.Unlock()
		return tap.arrived == 1 && tap.lines == nil
	})
	tap.valve.Open()
	check(t, tap.Drain(t.Context()))
	tap.expect(t, "INCR held → 1", "INCR held → 2")
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	tap := newTap(t, proxy.HTTP, "/lost")
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	send := func(method, path, key string) (string, error) {
		// A reader of unknown length is sent in chunks.
		request := must(http.NewRequestWithContext(t.Context(), method, tap.url+path, io.MultiReader(strings.NewReader("cents=5"))))(t)
		request.Header.Set("Idempotency-Key", key)
		request.Header.Set("Expect", "100-continue")
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
	first, again, other := must(send("POST", "/charges", "k"))(t), must(send("POST", "/charges", "k"))(t), must(send("POST", "/charges", "l"))(t)
	if first != again || first == other {
		t.Errorf("the provider answered %s, %s and %s", first, again, other)
	}
	must(send("HEAD", "/charges", ""))(t)
	if _, err := send("POST", "/lost", "m"); err == nil {
		t.Error("the reply was not lost")
	}
	tap.expect(t, "POST /charges k cents=5 → 200 OK", "HEAD /charges", "POST /lost m…200 OK")
}

func TestWhatIsTooLargeOrMalformedIsRefused(t *testing.T) {
	t.Parallel()
	const startup = "\x00\x00\x00\x10\x00\x03\x00\x00user\x00x\x00\x00"
	for _, c := range []struct {
		protocol proxy.Protocol
		sent     string
		want     error
	}{
		{proxy.Postgres, "\x16\x03\x01\x02\x00\x01\x00\x01", proxy.ErrMalformed},
		{proxy.Postgres, startup + "p\x7f\xff\xff\xff", proxy.ErrTooLarge},
		{proxy.Postgres, startup + "p\x00\x00\x00\x01", proxy.ErrMalformed},
		{proxy.Postgres, startup + "p\x00\x00\x00\x0awrong\x00", proxy.ErrPassword},
		{proxy.Redis, "*1\r\n$999999999\r\n", proxy.ErrTooLarge},
		{proxy.Redis, "*1\r\n?\r\n", proxy.ErrMalformed},
		{proxy.HTTP, "\x16\x03\x01", proxy.ErrMalformed},
		{proxy.HTTP, "GET / HTTP/1.1\r\nX: " + strings.Repeat("x", 70<<10), proxy.ErrMalformed},
	} {
		tap := newTap(t, c.protocol, "")
		conn := tap.dial(t)
		_, _ = io.WriteString(conn, c.sent) // the proxy may hang up first
		_, _ = io.Copy(io.Discard, conn)
		tap.mu.Lock()
		if len(tap.refusals) != 1 || !errors.Is(tap.refusals[0], c.want) || tap.arrived > 0 {
			t.Errorf("%s %.30q: %d requests got through, and the refusals are %v; want %v", c.protocol, c.sent, tap.arrived, tap.refusals, c.want)
		}
		tap.mu.Unlock()
	}
}
