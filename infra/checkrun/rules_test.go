package checkrun

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
)

const (
	tables = `CREATE TABLE done (day text PRIMARY KEY);
CREATE TABLE log (id serial, note text);
CREATE TABLE summary (total int); INSERT INTO summary VALUES (40);
CREATE TABLE lease (until timestamptz); INSERT INTO lease VALUES ('2000-01-01');`
	total   = "observe: SELECT total FROM summary\n"
	addOnce = "WITH new AS (INSERT INTO done VALUES ('$TICK') ON CONFLICT DO NOTHING RETURNING 1) UPDATE summary SET total = total + 1 FROM new\n"
	mark    = "need INSERT INTO done VALUES ('$TICK') ON CONFLICT DO NOTHING\n"
	unless  = "need SELECT WHERE NOT EXISTS (SELECT FROM done WHERE day = '$TICK')\n"
	take    = "need UPDATE lease SET until = now() + interval '1 hour' WHERE until < now()\n"
	release = "UPDATE lease SET until = now()\n"
	rebuild = "DELETE FROM sums WHERE day = '$TICK'\nINSERT INTO sums VALUES ('$TICK')\n"

	nextBatch = "SELECT id FROM queue WHERE NOT done ORDER BY id LIMIT 2"
)

func backlog(rows int) string {
	return fmt.Sprintf("CREATE TABLE queue AS SELECT id, false AS done FROM generate_series(1, %d) id", rows)
}

// Each of these jobs would get a false verdict without one of the rules.
func TestRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, schema, job, cases, want string }{
		"serial numbers, random values and times are masked": {
			"observe: SELECT * FROM events", `CREATE TABLE events (id serial, day text UNIQUE, at timestamptz, note text, data jsonb)`,
			`INSERT INTO events (day, at, note, data) VALUES ('$TICK', date_trunc('hour', now()), 'at ' || localtime(0), ` +
				`jsonb_build_object('id', gen_random_uuid(), 'cents', 5)) ON CONFLICT DO NOTHING` + "\n" + `POST /charges {"nonce":"$RANDOM","cents":5} $TICK`,
			"", "HELD…events: at…events: data.id…events: id…the time in note…body.nonce",
		},
		"a repeat is reported alone": {total, tables, "UPDATE summary SET total = total + 1", "", "VIOLATED: repeat, same tick…at UPDATE summary…got summary: (total=42) once"},
		"a queue may be shared by the ticks": {
			"observe: SELECT * FROM queue", "CREATE TABLE queue (id int, day text); INSERT INTO queue VALUES (1), (2)",
			strings.Repeat("UPDATE queue SET day = '$TICK' WHERE id = (SELECT id FROM queue WHERE day IS NULL LIMIT 1 FOR UPDATE SKIP LOCKED)\n", 2),
			"overlap/different crash/different", "HELD…which tick did the work",
		},
		"customers may see the ticks in different orders": {
			"observe: SELECT * FROM entries", "CREATE TABLE entries (who text, day text, n int, UNIQUE (who, day))",
			"INSERT INTO entries SELECT 'a', '$TICK', count(*) FROM entries WHERE who = 'a' ON CONFLICT DO NOTHING\n" +
				"INSERT INTO entries SELECT 'b', '$TICK', count(*) FROM entries WHERE who = 'b' ON CONFLICT DO NOTHING",
			"crash/different", "INCONCLUSIVE…depends on the order",
		},
		"an upsert may note when it ran again": {
			"observe: SELECT * FROM days", "CREATE TABLE days (day text PRIMARY KEY, updated_at timestamptz)",
			"INSERT INTO days VALUES ('$TICK') ON CONFLICT (day) DO UPDATE SET updated_at = now()", "crash/same", "HELD",
		},
		"another timestamp may be the damage": {
			"observe: SELECT * FROM days", "CREATE TABLE days (day text PRIMARY KEY, refunded_at timestamptz)",
			"INSERT INTO days VALUES ('$TICK') ON CONFLICT (day) DO UPDATE SET refunded_at = now()", "crash/same", "INCONCLUSIVE…timestamp in days…IS NULL",
		},
		"tables may see the ticks in different orders": {
			"observe: [SELECT * FROM summary, SELECT * FROM export]", tables + "CREATE TABLE export AS SELECT 0 AS n",
			strings.Replace(addOnce, "total + 1", "right('$TICK', 2)::int", 1) +
				"WITH new AS (INSERT INTO done VALUES ('export $TICK') ON CONFLICT DO NOTHING RETURNING 1) UPDATE export SET n = right('$TICK', 2)::int FROM new",
			"crash/different", "INCONCLUSIVE…depends on the order",
		},
		"a sum of floats may be taken in any order": {
			total, "CREATE TABLE done (item text PRIMARY KEY); CREATE TABLE summary (total float8); INSERT INTO summary VALUES (0.1)",
			"WITH new AS (INSERT INTO done VALUES ('a$TICK') ON CONFLICT DO NOTHING RETURNING 1) UPDATE summary SET total = total + 0.1 FROM new\n" +
				"WITH new AS (INSERT INTO done VALUES ('b$TICK') ON CONFLICT DO NOTHING RETURNING 1) UPDATE summary SET total = total + 0.3 FROM new",
			"crash/different", "HELD",
		},
		"a lease in a row needs a setting":   {total, tables, take + addOnce + release, "crash/same", "INCONCLUSIVE…turned away by a row…in lease"},
		"so does one that is never released": {total, tables, take + addOnce, "crash/same", "INCONCLUSIVE…turned away by a row…in lease"},
		"expire must clear it":               {total + "expire: UPDATE lease SET until = until + interval '1 s' WHERE until > now()", tables, take + addOnce + release, "crash/same", "INCONCLUSIVE…turned away"},
		"lease waits for it": {
			total + "lease: 50ms", tables, strings.Replace(take, "1 hour", "50 ms", 1) + addOnce + release, "crash/same", "HELD",
		},
		"a lease that is too short for the schedule": {total + "lease: 1us", tables, unless + addOnce, "overlap/same", "INCONCLUSIVE…outlasted the lease"},
		"a log of runs does not excuse a lost call": {
			total, tables, "INSERT INTO log (note) VALUES ('running')\n" + mark + "POST /charges $TICK\nUPDATE log SET note = 'done' WHERE id = currval('log_id_seq')",
			"crash/same", "VIOLATED…no such call…accept: [lost]",
		},
		"a loss may be accepted":            {total + "accept: [lost]", tables, mark + "POST /charges $TICK\nUPDATE summary SET total = total + 1", "crash/same lost-reply/different", "HELD"},
		"a doubled call may not":            {total + "accept: [lost]", tables, unless + "POST /charges $TICK\n" + mark, "crash/same", "VIOLATED…twice…Idempotency-Key"},
		"a lookup cannot be answered":       {total, tables, unless + "GET /charges?day=$TICK\nPOST /charges $TICK\n" + mark, "crash/same", "INCONCLUSIVE…looks its calls up"},
		"nor a key in the body be honoured": {total, tables, `POST /charges {"idempotency_key":"$TICK"}`, "crash/same", "INCONCLUSIVE…in its body"},
		"without observe a log is unsure":   {"", tables, "INSERT INTO log (note) VALUES ('ran')\n" + addOnce, "crash/same", "INCONCLUSIVE…changed log…Add observe"},
		"and a doubled call is not":         {"", tables, unless + "POST /charges $TICK\n" + mark, "overlap/same", "VIOLATED…(POST /charges body=…twice"},
		"a jump outlasts a long lock":       {total, tables, "need redis SET lock $RANDOM NX EX 7200\n" + addOnce + "redis DEL lock", "crash/same", "HELD"},
		"and one that is left to run out":   {total, tables, "need redis SET lock $RANDOM NX EX 7200\n" + addOnce, "crash/same overlap/different", "HELD"},
		"but not the marker of a tick":      {total, tables, "need redis SET done:$TICK 1 NX EX 86400\nUPDATE summary SET total = total + 1", "crash/same", "VIOLATED…(total=40)…counts as done before"},
		"a lock without a TTL":              {total, tables, "need redis SET lock $RANDOM NX\n" + addOnce + "redis DEL lock", "crash/same", "VIOLATED…lock has no TTL"},
		"a worker that polls gets its turn": {
			total, tables, "await redis SET lock $RANDOM NX EX 60\n" + addOnce + "redis DEL lock", "overlap/different disconnect/same", "HELD",
		},
		"a job may create its table": {
			"observe: SELECT * FROM made", "", "CREATE TABLE IF NOT EXISTS made (day text PRIMARY KEY, id serial)\nINSERT INTO made VALUES ('$TICK') ON CONFLICT DO NOTHING",
			"crash/same", "HELD…made: id",
		},
		"rows are restored past keys, triggers and generated columns": {
			"observe: [SELECT * FROM parent, SELECT * FROM child, SELECT * FROM audit]",
			`CREATE TABLE parent (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, day text, size int GENERATED ALWAYS AS (length(day)) STORED);
CREATE TABLE child (parent int REFERENCES parent) PARTITION BY LIST (parent); CREATE TABLE "Child 1" PARTITION OF child DEFAULT;
CREATE TABLE audit (n int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (1); RETURN NULL; END';
CREATE TRIGGER audit AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION audit();
INSERT INTO parent (day) VALUES (''); INSERT INTO child VALUES (1);`,
			"UPDATE parent SET day = '$TICK'", "crash/same", "HELD",
		},
		"a queue may hold more than one batch": {
			"observe: SELECT * FROM queue", backlog(50), "UPDATE queue SET done = true WHERE id IN (" + nextBatch + " FOR UPDATE SKIP LOCKED)",
			"", "INCONCLUSIVE…go on with a backlog",
		},
		"so may a backlog that is only counted": {
			"observe: SELECT count(*) FROM queue", backlog(500), "DELETE FROM queue WHERE id IN (" + nextBatch + ")", "", "INCONCLUSIVE…go on with a backlog",
		},
		"so may an outbox": {
			"observe: SELECT * FROM queue", backlog(50), "UPDATE queue SET done = true WHERE id IN (" + nextBatch + ")", "", "INCONCLUSIVE…go on with a backlog",
		},
		"a cursor may be some windows behind": {total, tables, "UPDATE summary SET total = least(total + 2, 45)", "", "INCONCLUSIVE…go on with a backlog"},
		"a second batch before the marker is no damage": {
			"observe: SELECT * FROM queue", tables + backlog(50), unless + "UPDATE queue SET done = true WHERE id IN (" + nextBatch + ")\n" + mark,
			"crash/same", "INCONCLUSIVE…leaves for a later tick",
		},
		"a call that is doubled is no backlog": {
			total, tables, "need UPDATE summary SET total = total + 1 WHERE total < 43\nPOST /mail $TICK", "", "VIOLATED: repeat",
		},
		"nor is a result that is wiped": {
			total, tables + backlog(50), "UPDATE summary SET total = (SELECT count(*) FROM queue)\nDELETE FROM queue", "", "VIOLATED: repeat",
		},
		"locking rows works off no backlog": {
			"observe: SELECT * FROM numbers", backlog(2) + "; CREATE TABLE numbers (id int, n bigint)",
			"INSERT INTO numbers SELECT id, (SELECT count(*) FROM numbers) FROM (" + nextBatch + " FOR UPDATE SKIP LOCKED) q", "", "VIOLATED: repeat",
		},
		"a new number for each repeat is no batch": {
			"observe: SELECT * FROM numbers", "CREATE TABLE numbers (day text, n int)",
			"INSERT INTO numbers VALUES ('$TICK', coalesce((SELECT n FROM numbers ORDER BY n DESC LIMIT 1), 0) + 1)", "", "VIOLATED: repeat",
		},
		"a request for a token is no effect": {total, tables, `POST /oauth/token {"grant_type":"client_credentials"}` + "\nPOST /charges $TICK $TICK", "crash/same", "HELD"},
		"nor is one that names no grant":     {total, tables, `POST /oauth/token {"client_id":"a"}` + "\nPOST /charges $TICK $TICK", "crash/same", "HELD"},
		"a grant of credit is one":           {total, tables, `POST /credits {"grant_type":"promotional"}`, "", "VIOLATED: repeat"},
		"a rerun does not excuse a table that was rebuilt twice over": {
			"observe: SELECT * FROM sums", "CREATE TABLE sums (day text); INSERT INTO sums VALUES ('old')",
			"BEGIN\nDELETE FROM sums\nINSERT INTO sums VALUES ('$TICK')\nCOMMIT", "overlap/same", "INCONCLUSIVE…in sums was wrong until a tick ran again",
		},
		"nor one under a lock that has already ended": {
			"observe: SELECT * FROM sums", "CREATE TABLE sums (day text)", "SELECT pg_advisory_xact_lock(1)\n" + rebuild, "overlap/same", "INCONCLUSIVE…was wrong until",
		},
		"a worker that was turned away before its call has left no damage": {
			total, tables,
			"INSERT INTO log (note) VALUES ('$TICK')\nneed SELECT WHERE pg_try_advisory_lock(1)\nPOST /mail $TICK $TICK", "overlap/different", "HELD",
		},
		"a rerun does not excuse what finished workers left wrong": {
			"observe: SELECT * FROM sums", "CREATE TABLE sums (day text)", rebuild, "overlap/same", "INCONCLUSIVE…in sums was wrong until a tick ran again",
		},
		"the advice for that holds": {
			"observe: SELECT * FROM sums", "CREATE TABLE sums (day text)", "BEGIN\nSELECT pg_advisory_xact_lock(1)\n" + rebuild + "COMMIT", "", "HELD",
		},
		"a timestamp that stands for a date is compared": {
			"observe: SELECT * FROM lease", tables, unless + "UPDATE lease SET until = until + interval '1 month'\n" + mark,
			"crash/same", "VIOLATED…2000-03-01…applied twice…lease: until, with different ticks",
		},
		"so is one in another zone, beside a time of day, and with accept": {
			"observe: SELECT * FROM paid\naccept: [lost]",
			tables + "CREATE TABLE paid (id int, until timestamptz); INSERT INTO paid VALUES (1, '2000-01-01 00:00+01'), (2, '2000-01-01 14:22:10')",
			unless + "UPDATE paid SET until = until + interval '1 day' WHERE id = 1\n" + mark, "crash/same", "VIOLATED…applied twice",
		},
		"one that a second attempt stamps is not": {
			"observe: SELECT * FROM sums", tables + "CREATE TABLE sums (id int PRIMARY KEY, as_of timestamptz)",
			unless + "INSERT INTO sums VALUES (1, '2000-01-01') ON CONFLICT (id) DO UPDATE SET as_of = now()\n" + mark, "crash/same", "HELD",
		},
		"the advice names the call that was doubled": {
			total, tables, unless + "POST /mail $TICK\nPOST /charges $TICK $TICK\n" + mark, "crash/same", "VIOLATED…With POST /mail, send",
		},
		"an advisory lock is not blamed for two commits": {
			total, tables, "SELECT pg_advisory_lock(1)\n" + unless + "UPDATE summary SET total = total + 1\n" + mark, "disconnect/different", "VIOLATED…applied twice",
		},
		"a retry that sends everything has skipped nothing": {
			"observe: SELECT * FROM seen", "CREATE TABLE seen (id int PRIMARY KEY, first text, last text)",
			"INSERT INTO seen VALUES (1, '$TICK', '$TICK') ON CONFLICT (id) DO UPDATE SET last = excluded.last\n" +
				"INSERT INTO seen VALUES (2, '$TICK', '$TICK') ON CONFLICT (id) DO UPDATE SET last = excluded.last",
			"crash/different", "VIOLATED…applied twice",
		},
		"a job that changes nothing": {total, tables, "SELECT * FROM summary", "", "INCONCLUSIVE…changes nothing that is observed"},
		"a job whose rows vary":      {"observe: SELECT note FROM log", tables, "INSERT INTO log (note) SELECT 'x' FROM generate_series(1, nextval('log_id_seq'))", "", "INCONCLUSIVE…number of rows, in log"},
	} {
		t.Run(name, func(t *testing.T) {
			report := must(run(t, jobOf(t, c.file, c.schema, script(c.job)), c.cases))(t)
			if expect(t, outcome(report), c.want); report.Silences > 0 && strings.Contains(c.job, "await") {
				t.Errorf("silence decided %d times", report.Silences)
			}
		})
	}
}

func TestTheMarkedRequestIsTheOneThatDidTheDamage(t *testing.T) {
	t.Parallel()
	for want, job := range map[string]string{
		"UPDATE summary": unless + "UPDATE summary SET total = total + 1\n" + mark,
		"POST /mail":     unless + "POST /mail $TICK\nPOST /charges $TICK $TICK\n" + mark,
	} {
		faulty := must(run(t, jobOf(t, total, tables, script(job)), "crash/same"))(t).Findings[0].Recording.Faulty
		expect(t, faulty.Steps[faulty.Verdict.Findings[0].Step-1].Caption, "B sends "+want)
	}
}

// A job that keeps state outside the servers can change its ways in the middle of a check.
func TestWhatDoesNotRepeatIsNoFinding(t *testing.T) {
	t.Parallel()
	const cleanRuns = 3 + 6
	for want, jobAt := range map[string]func(run int) string{
		"did not replay": func(run int) string {
			if run == cleanRuns+2 {
				return "UPDATE summary SET total = 0"
			}
			return addOnce
		},
		"no longer gives the result": func(run int) string {
			if run > cleanRuns {
				return strings.Replace(addOnce, "+ 1", "+ 2", 1)
			}
			return addOnce
		},
		"not reached in 3 tries": func(run int) string {
			if run > cleanRuns {
				return strings.Replace(addOnce, "new", "other", 2)
			}
			return addOnce
		},
	} {
		runs := make(chan int, 1)
		runs <- 0
		job := Func(func(ctx context.Context, getenv func(string) string) error {
			n := <-runs + 1
			runs <- n
			return script(jobAt(n))(ctx, getenv)
		})
		expect(t, outcome(must(run(t, jobOf(t, total, tables, job), "crash/same"))(t)), "INCONCLUSIVE…"+want)
	}
}

func TestAnInterruptedCheckIsInconclusive(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	report := must(must(shared())(t).Check(ctx, jobOf(t, total, tables, script(addOnce)), check.Options{Progress: func(p check.Progress) {
		if p.Done == 2 {
			interrupt()
		}
	}}))(t)
	expect(t, outcome(report), "INCONCLUSIVE…cut short")
}

func TestJumpsDoNotAddUp(t *testing.T) {
	t.Parallel()
	servers, ctx := must(shared())(t), t.Context()
	servers.busy.Lock()
	defer servers.busy.Unlock()
	k := must(openKeyspace(ctx, servers.local.RedisURL))(t)
	defer k.client.Close()
	for key, ttl := range map[string]time.Duration{"lock": 5 * time.Minute, "done": 8 * time.Minute, "counter": 0} {
		must(k.client.Set(ctx, key, 1, ttl).Result())(t)
	}
	first, second := must(k.age(ctx, 5*time.Minute))(t), must(k.age(ctx, 5*time.Minute))(t)
	keys := must(k.read(ctx))(t)
	if len(first) != 1 || first[0] != "lock" || second != nil || len(keys) != 2 || keys["done"].TTL > 3*time.Minute {
		t.Errorf("%q and then %q ran out, leaving %v", first, second, keys)
	}
}
