package postgres

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// reportRow is a report as the statements below read it.
type reportRow struct {
	ID           int64              `json:"id"`
	Operation    engine.OperationID `json:"operation"`
	Attempt      int                `json:"attempt"`
	StartedAt    time.Time          `json:"started_at"`
	Followed     engine.Directive   `json:"followed,omitempty"`
	State        engine.EffectState `json:"state"`
	Reply        string             `json:"reply"`
	LookedUp     bool               `json:"looked_up"`
	Sent         bool               `json:"sent"`
	NeverApplied bool               `json:"never_applied"`
	RetryIn      float64            `json:"retry_in,omitempty"`
	Directive    engine.Directive   `json:"directive,omitempty"`
	KnownReply   []byte             `json:"known_reply,omitempty"`
	Free         bool               `json:"free,omitempty"`
	Refused      bool               `json:"refused,omitempty"`
}

// settle adds the statements that store reports, and appends to stored the ids of the effects that they change.
func (b *batch) settle(reports []engine.Report, stored *[]int64) {
	var final, open []reportRow
	for _, report := range reports {
		a, o := report.Attempt, report.Outcome
		row := reportRow{
			a.Serial, a.Operation, a.Number, a.StartedAt, a.Directive, o.State, b.foreign(o.Text), o.LookedUp, o.Sent, o.NeverApplied,
			o.RetryIn.Seconds(), o.Directive, []byte(o.KnownReply), o.Free, o.Call == engine.CallRefused,
		}
		if o.State != engine.EffectConfirmed {
			row.Reply = storable(row.Reply)
		}
		switch {
		case report.Concluded:
		case o.State.Final():
			final = append(final, row)
		default:
			open = append(open, row)
		}
	}
	add := func(sql string, rows []reportRow) {
		if len(rows) == 0 {
			return
		}
		b.args["reports"] = jsonText(rows)
		b.add(sql).Query(func(rows pgx.Rows) (err error) {
			*stored, err = pgx.AppendRows(*stored, rows, pgx.RowTo[int64])
			return err
		})
	}
	add(finishEffectsSQL, final)
	add(rescheduleEffectsSQL, open)
}

// unpark makes due the entry that waits behind each effect that has ended. It is a statement
// of its own, so that it sees what was parked while the effect's entry was locked.
func (b *batch) unpark(reports []engine.Report) {
	var (
		ids   []int64
		keys  []string
		first []bool
	)
	for _, r := range reports {
		if a := r.Attempt; a.OrderingKey != "" && r.Outcome.State.Final() && !r.Concluded {
			ids, keys, first = append(ids, a.Serial), append(keys, a.OrderingKey), append(first, r.Outcome.Sent || r.Outcome.LookedUp)
		}
	}
	if len(ids) > 0 {
		b.args["ids"], b.args["ordering_keys"], b.args["first"] = ids, keys, first
		b.add(unparkSQL)
	}
}

// chooseNextProbe follows a probe that was refused. Effects that a working provider turns away often come
// in a run, and probing each of those in turn would keep all others waiting.
func (b *batch) chooseNextProbe(reports []engine.Report) {
	for _, r := range reports {
		if r.Attempt.Outage.Probing && r.Outcome.Call == engine.CallRefused {
			b.args["probe"] = r.Attempt.Serial
			b.add(newestFirstSQL)
		}
	}
}

// noteCalls stores what the reports show of their provider. While it works, that is nothing.
func (b *batch) noteCalls(reports []engine.Report) {
	var (
		answered, probed, back bool
		failures               int
		pause                  time.Duration
		reply                  string
	)
	for _, r := range reports {
		outage := r.Attempt.Outage
		switch r.Outcome.Call {
		case engine.CallAnswered:
			answered, back = answered || outage.Failures > 0, back || outage.Probing
		case engine.CallRefused, engine.CallLost:
			failures, pause, reply = failures+1, max(pause, r.Outcome.Pause), r.Outcome.Text
			probed = probed || outage.Probing
		case engine.NotCalled:
			probed = probed || outage.Probing
		}
	}
	b.args["back"], b.args["probed"], b.args["failures"], b.args["pause"], b.args["reply"] = back, probed, failures, pause.Seconds(), b.errorText(reply)
	if answered {
		b.add(endOutageSQL)
	}
	if failures > 0 {
		b.add(extendOutageSQL)
	} else if probed {
		b.add(`UPDATE jobsafety.provider_waits SET until = now() WHERE namespace = @namespace AND provider = @provider AND destination = @destination`)
	}
}

const (
	// Every report is logged, even one that comes too late to change its effect.
	reportsSQL = `WITH reports AS MATERIALIZED (
  SELECT * FROM json_to_recordset(@reports::text::json) AS r (id bigint, operation text, attempt int, started_at timestamptz, followed text,
         state text, reply text, looked_up boolean, sent boolean, never_applied boolean,
         retry_in float8, directive text, known_reply text, free boolean, refused boolean)),
logged AS (
  INSERT INTO jobsafety.effect_attempts AS a (namespace, operation_id, attempt, directive, started_at, finished_at, looked_up, sent, outcome, reply)
  SELECT DISTINCT ON (id, attempt) @namespace::text, operation, attempt, followed, started_at, now(), looked_up, sent, state, left(reply, 4096) FROM reports
  ON CONFLICT (namespace, operation_id, attempt) DO UPDATE
     SET directive = excluded.directive, finished_at = now(), looked_up = excluded.looked_up, sent = excluded.sent,
         outcome = excluded.outcome, reply = excluded.reply
   WHERE a.finished_at IS NULL)`

	// A report counts if its reservation stands. After that, "applied" is still true, and "not applied" is
	// if nothing has been sent since. The id alone could name another effect after a failover.
	reportCountsSQL = `q.id = ANY (ARRAY(SELECT id FROM reports)) AND q.id + 0 = r.id AND q.operation_id = r.operation AND CASE
       WHEN q.state = 'IN_FLIGHT' AND q.attempts = r.attempt AND coalesce(q.claimed_at, r.started_at) = r.started_at THEN true
       WHEN r.state = 'CONFIRMED' OR r.directive = 'CONFIRM' THEN q.directive IS DISTINCT FROM 'CONFIRM'
       WHEN r.never_applied AND q.state <> 'IN_FLIGHT' AND q.directive IS NULL AND q.attempts > r.attempt THEN q.attempts - r.attempt = (
         SELECT count(*) FROM jobsafety.effect_attempts
          WHERE (namespace, operation_id) = (q.namespace, q.operation_id) AND attempt > r.attempt AND NOT sent) END`

	// recordEndSQL follows a statement named ended, which has deleted entries.
	recordEndSQL = `UPDATE jobsafety.effect_records e
   SET outcome = ended.outcome, reply = ended.reply, attempts = ended.attempts, first_sent_at = ended.first_sent_at,
       route = ended.route, finished_at = now(), keep_until = coalesce(now() + keep_for, '-infinity')
  FROM ended WHERE e.id = ANY (ARRAY(SELECT id FROM ended)) AND e.id + 0 = ended.id`

	finishEffectsSQL = reportsSQL + `,
ended AS (
  DELETE FROM jobsafety.effect_queue q USING reports r WHERE ` + reportCountsSQL + `
  RETURNING q.id, q.route, q.attempts, r.state AS outcome, r.reply, CASE WHEN NOT r.never_applied THEN q.first_sent_at END AS first_sent_at)
` + recordEndSQL + `
RETURNING e.id`

	rescheduleEffectsSQL = reportsSQL + `
UPDATE jobsafety.effect_queue q
   SET state = r.state, last_reply = r.reply, directive = r.directive, known_reply = decode(r.known_reply, 'base64'), claimed_at = NULL,
       due_at = CASE WHEN r.state <> 'MANUAL_REVIEW' THEN now() + make_interval(secs => coalesce(r.retry_in, 0)) END, scheduled_at = now(),
       spent = greatest(spent - (r.free IS TRUE)::int, 0), refused_at = CASE WHEN r.refused THEN now() ELSE refused_at END,
       first_sent_at = CASE WHEN NOT r.never_applied THEN first_sent_at END
  FROM reports r WHERE ` + reportCountsSQL + `
RETURNING q.id`

	// If the next entry is being deleted, the lock waits for that and takes the one after it.
	unparkSQL = `UPDATE jobsafety.effect_queue q
   SET due_at = CASE WHEN state <> 'MANUAL_REVIEW' THEN coalesce(due_at, now()) END,
       is_first = is_first OR (follows = ANY (ARRAY(SELECT id FROM unnest(@ids::bigint[], @first::boolean[]) e (id, first) WHERE first))) IS TRUE
 WHERE id = ANY (ARRAY(
  SELECT (SELECT id FROM jobsafety.effect_queue
           WHERE (ordering_key, provider, namespace) = (ended.key, @provider, @namespace) AND id > ended.id
           ORDER BY ordering_key, provider, namespace, id LIMIT 1 FOR NO KEY UPDATE)
    FROM unnest(@ids::bigint[], @ordering_keys::text[]) ended (id, key)
   WHERE (SELECT true FROM jobsafety.effect_queue WHERE id = ended.id) IS NULL))`

	probesLineSQL = `jobsafety.effect_queue WHERE namespace = @namespace AND due_at <= now()
   AND line = (SELECT route FROM jobsafety.effect_queue WHERE id = @probe)`

	newestFirstSQL = `UPDATE jobsafety.effect_queue SET due_at = (SELECT due_at FROM ` + probesLineSQL + ` ORDER BY due_at LIMIT 1) - interval '1 microsecond'
 WHERE id = (SELECT id FROM ` + probesLineSQL + ` AND refused_at IS NULL AND state = 'PENDING' ORDER BY due_at DESC, id DESC LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)`

	// A call that began before a pause does not end it.
	endOutageSQL = `DELETE FROM ` + waitRow + ` AND (until IS NULL OR @back)`

	extendOutageSQL = `INSERT INTO jobsafety.provider_waits AS w (namespace, provider, destination, failures, since, failed_at, last_reply, until)
VALUES (@namespace, @provider, @destination, @failures, now(), now(), @reply, now() + make_interval(secs => nullif(@pause::float8, 0)))
ON CONFLICT (namespace, provider, destination) DO UPDATE
   SET failures = w.failures + excluded.failures, failed_at = now(), last_reply = excluded.last_reply,
       until = greatest(excluded.until, CASE WHEN NOT @probed THEN w.until END)`
)
