-- A database written by release fe66f7b. record/main.go says how it was made. It never changes.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA jobsafety;
CREATE SCHEMA jobsafety_lab;
CREATE FUNCTION jobsafety.keep_execution() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'jobsafety'
    AS $$
BEGIN
    INSERT INTO uncommitted_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING')
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE FUNCTION jobsafety.lock_authority() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(TG_TABLE_SCHEMA || '.' || coalesce(OLD.namespace, NEW.namespace), 0));
    RETURN coalesce(NEW, OLD);
END $$;
CREATE FUNCTION jobsafety.refuse(reason text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
END $$;
CREATE FUNCTION jobsafety.refuse_rewind() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'epochs, revisions and rollout markers never go down';
END $$;
CREATE FUNCTION jobsafety.require(reason text, holds boolean) RETURNS boolean
    LANGUAGE sql
    RETURN CASE WHEN holds THEN true ELSE jobsafety.refuse(reason) END;
CREATE FUNCTION jobsafety_lab.account_for_stale_commit() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'jobsafety_lab'
    AS $$
BEGIN
    DELETE FROM uncommitted_executions WHERE namespace = NEW.namespace AND owner = NEW.owner;
    IF FOUND THEN
        UPDATE resources r SET claim_open = true
         WHERE namespace = NEW.namespace AND conflict_key = NEW.conflict_key
           AND NOT EXISTS (SELECT FROM committed_executions WHERE namespace = NEW.namespace AND owner = r.claimed_owner);
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION jobsafety_lab.keep_execution() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'jobsafety_lab'
    AS $$
BEGIN
    INSERT INTO uncommitted_executions (namespace, owner, id, job, tenant, trigger_key, conflict_key, token, batches, started_at, state)
    VALUES (OLD.namespace, OLD.claimed_owner, OLD.claimed_id, OLD.claimed_job, OLD.claimed_tenant, OLD.claimed_key, OLD.conflict_key,
            OLD.claimed_token, CASE WHEN OLD.fence = OLD.claimed_token THEN OLD.fence_batch ELSE 0 END, OLD.claimed_at, 'RUNNING')
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE FUNCTION jobsafety_lab.lock_authority() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(TG_TABLE_SCHEMA || '.' || coalesce(OLD.namespace, NEW.namespace), 0));
    RETURN coalesce(NEW, OLD);
END $$;
CREATE FUNCTION jobsafety_lab.refuse(reason text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'JS001', MESSAGE = reason;
END $$;
CREATE FUNCTION jobsafety_lab.refuse_rewind() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'epochs, revisions and rollout markers never go down';
END $$;
CREATE FUNCTION jobsafety_lab.require(reason text, holds boolean) RETURNS boolean
    LANGUAGE sql
    RETURN CASE WHEN holds THEN true ELSE jobsafety_lab.refuse(reason) END;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE jobsafety.audit_log (
    namespace text NOT NULL,
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    reason text NOT NULL,
    detail text DEFAULT ''::text NOT NULL,
    submission text
);
ALTER TABLE jobsafety.audit_log ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety.checkpoints (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    owner text NOT NULL,
    schema_version integer NOT NULL,
    "position" bytea,
    done boolean NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE SEQUENCE jobsafety.execution_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE jobsafety.committed_executions (
    namespace text NOT NULL,
    owner text NOT NULL,
    id bigint DEFAULT nextval('jobsafety.execution_ids'::regclass) NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    conflict_key text NOT NULL,
    token bigint,
    batches integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone
);
CREATE TABLE jobsafety.effect_attempts (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    attempt integer NOT NULL,
    directive text,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    looked_up boolean,
    sent boolean,
    outcome text,
    reply text
);
CREATE TABLE jobsafety.effects (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    id bigint NOT NULL,
    owner text NOT NULL,
    provider text NOT NULL,
    effect_key text NOT NULL,
    ordering_key text,
    body bytea NOT NULL,
    state text DEFAULT 'PENDING'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    first_sent_at timestamp with time zone,
    last_reply text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    directive text,
    known_receipt text,
    CONSTRAINT effects_directive_check CHECK ((directive = ANY (ARRAY['LOOKUP'::text, 'RESEND'::text, 'RETRY'::text, 'CONFIRM'::text]))),
    CONSTRAINT effects_state_check CHECK ((state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text, 'UNKNOWN'::text, 'CONFIRMED'::text, 'DECLINED'::text, 'MANUAL_REVIEW'::text, 'ABANDONED'::text])))
);
ALTER TABLE jobsafety.effects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety.effects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety.engine_migrations (
    version bigint NOT NULL,
    dirty boolean NOT NULL
);
CREATE TABLE jobsafety.resources (
    namespace text NOT NULL,
    conflict_key text NOT NULL,
    claimed_token bigint NOT NULL,
    claimed_owner text,
    fence bigint DEFAULT 0 NOT NULL,
    fence_batch integer DEFAULT 0 NOT NULL,
    claim_open boolean DEFAULT false NOT NULL,
    claimed_id bigint DEFAULT nextval('jobsafety.execution_ids'::regclass),
    claimed_job text,
    claimed_tenant text,
    claimed_key text,
    claimed_at timestamp with time zone
);
CREATE TABLE jobsafety.uncommitted_executions (
    namespace text NOT NULL,
    owner text NOT NULL,
    id bigint DEFAULT nextval('jobsafety.execution_ids'::regclass) NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    conflict_key text NOT NULL,
    token bigint,
    batches integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    state text NOT NULL,
    reason text,
    detail text,
    CONSTRAINT uncommitted_executions_state_check CHECK ((state = ANY (ARRAY['RUNNING'::text, 'SKIPPED'::text, 'REJECTED'::text, 'FAILED'::text])))
);
CREATE VIEW jobsafety.executions AS
 SELECT uncommitted_executions.namespace,
    uncommitted_executions.owner,
    uncommitted_executions.id,
    uncommitted_executions.job,
    uncommitted_executions.tenant,
    uncommitted_executions.trigger_key,
    uncommitted_executions.conflict_key,
    uncommitted_executions.token,
    uncommitted_executions.batches,
    uncommitted_executions.started_at,
    uncommitted_executions.finished_at,
    uncommitted_executions.state,
    uncommitted_executions.reason,
    uncommitted_executions.detail
   FROM jobsafety.uncommitted_executions
UNION ALL
 SELECT committed_executions.namespace,
    committed_executions.owner,
    committed_executions.id,
    committed_executions.job,
    committed_executions.tenant,
    committed_executions.trigger_key,
    committed_executions.conflict_key,
    committed_executions.token,
    committed_executions.batches,
    committed_executions.started_at,
    committed_executions.finished_at,
    'COMMITTED'::text AS state,
    NULL::text AS reason,
    NULL::text AS detail
   FROM jobsafety.committed_executions
UNION ALL
 SELECT r.namespace,
    r.claimed_owner AS owner,
    r.claimed_id AS id,
    r.claimed_job AS job,
    r.claimed_tenant AS tenant,
    r.claimed_key AS trigger_key,
    r.conflict_key,
    r.claimed_token AS token,
        CASE
            WHEN (r.fence = r.claimed_token) THEN r.fence_batch
            ELSE 0
        END AS batches,
    r.claimed_at AS started_at,
    NULL::timestamp with time zone AS finished_at,
    'RUNNING'::text AS state,
    NULL::text AS reason,
    NULL::text AS detail
   FROM jobsafety.resources r
  WHERE (r.claim_open AND (r.claimed_owner IS NOT NULL) AND (NOT (EXISTS ( SELECT
           FROM jobsafety.uncommitted_executions
          WHERE ((uncommitted_executions.namespace = r.namespace) AND (uncommitted_executions.owner = r.claimed_owner))))));
CREATE VIEW jobsafety.execution_states AS
 SELECT x.namespace,
    x.owner,
    x.id,
    x.job,
    x.tenant,
    x.trigger_key,
    x.conflict_key,
    x.token,
    x.batches,
    x.started_at,
    x.finished_at,
    x.state,
    x.reason,
    x.detail,
        CASE
            WHEN (x.state <> 'COMMITTED'::text) THEN x.state
            ELSE ( SELECT
                    CASE
                        WHEN (count(*) = 0) THEN 'COMMITTED'::text
                        WHEN bool_or((e.state = 'MANUAL_REVIEW'::text)) THEN 'MANUAL_REVIEW'::text
                        WHEN bool_or((e.state = 'UNKNOWN'::text)) THEN 'RECONCILIATION_REQUIRED'::text
                        WHEN bool_or((e.state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text]))) THEN 'EFFECT_PENDING'::text
                        ELSE 'COMPLETED'::text
                    END AS "case"
               FROM jobsafety.effects e
              WHERE ((e.namespace = x.namespace) AND (e.owner = x.owner)))
        END AS current_state
   FROM jobsafety.executions x;
CREATE TABLE jobsafety.jobs (
    namespace text NOT NULL,
    job text NOT NULL,
    schedule text NOT NULL,
    time_zone text NOT NULL,
    resource text NOT NULL,
    per_tenant boolean NOT NULL,
    lease_ttl interval NOT NULL,
    max_attempts integer NOT NULL,
    rosters bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety.namespaces (
    namespace text NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    home_region text DEFAULT ''::text NOT NULL,
    region_epoch bigint DEFAULT 1 NOT NULL,
    min_writer integer DEFAULT 1 NOT NULL,
    checkpoint_schema integer DEFAULT 1 NOT NULL,
    CONSTRAINT min_writer_within_checkpoint_schema CHECK ((min_writer <= checkpoint_schema))
);
CREATE TABLE jobsafety.providers (
    namespace text NOT NULL,
    provider text NOT NULL,
    deduplicates_for interval NOT NULL,
    can_look_up boolean NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety.receipts (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    receipt text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety.run_requests (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    id bigint NOT NULL,
    requested_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE jobsafety.run_requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety.run_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety.schedules (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    next_tick timestamp with time zone NOT NULL,
    started boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL,
    parked boolean DEFAULT false NOT NULL,
    last_tick timestamp with time zone,
    last_outcome text,
    last_error text,
    CONSTRAINT schedules_last_outcome_check CHECK ((last_outcome = ANY (ARRAY['COMMITTED'::text, 'GAVE_UP'::text, 'MISSED'::text])))
);
CREATE TABLE jobsafety.tenants (
    namespace text NOT NULL,
    tenant text NOT NULL,
    active boolean DEFAULT true NOT NULL,
    revision bigint DEFAULT 1 NOT NULL
);
CREATE TABLE jobsafety_lab.audit_log (
    namespace text NOT NULL,
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    reason text NOT NULL,
    detail text DEFAULT ''::text NOT NULL,
    submission text
);
ALTER TABLE jobsafety_lab.audit_log ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety_lab.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE UNLOGGED TABLE jobsafety_lab.canaries (
    namespace text NOT NULL
);
CREATE TABLE jobsafety_lab.checkpoints (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    owner text NOT NULL,
    schema_version integer NOT NULL,
    "position" bytea,
    done boolean NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE SEQUENCE jobsafety_lab.execution_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE jobsafety_lab.committed_executions (
    namespace text NOT NULL,
    owner text NOT NULL,
    id bigint DEFAULT nextval('jobsafety_lab.execution_ids'::regclass) NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    conflict_key text NOT NULL,
    token bigint,
    batches integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone
);
CREATE TABLE jobsafety_lab.effect_attempts (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    attempt integer NOT NULL,
    directive text,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    looked_up boolean,
    sent boolean,
    outcome text,
    reply text
);
CREATE TABLE jobsafety_lab.effects (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    id bigint NOT NULL,
    owner text NOT NULL,
    provider text NOT NULL,
    effect_key text NOT NULL,
    ordering_key text,
    body bytea NOT NULL,
    state text DEFAULT 'PENDING'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    first_sent_at timestamp with time zone,
    last_reply text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    directive text,
    known_receipt text,
    CONSTRAINT effects_directive_check CHECK ((directive = ANY (ARRAY['LOOKUP'::text, 'RESEND'::text, 'RETRY'::text, 'CONFIRM'::text]))),
    CONSTRAINT effects_state_check CHECK ((state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text, 'UNKNOWN'::text, 'CONFIRMED'::text, 'DECLINED'::text, 'MANUAL_REVIEW'::text, 'ABANDONED'::text])))
);
ALTER TABLE jobsafety_lab.effects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety_lab.effects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety_lab.engine_migrations (
    version bigint NOT NULL,
    dirty boolean NOT NULL
);
CREATE TABLE jobsafety_lab.resources (
    namespace text NOT NULL,
    conflict_key text NOT NULL,
    claimed_token bigint NOT NULL,
    claimed_owner text,
    fence bigint DEFAULT 0 NOT NULL,
    fence_batch integer DEFAULT 0 NOT NULL,
    claim_open boolean DEFAULT false NOT NULL,
    claimed_id bigint DEFAULT nextval('jobsafety_lab.execution_ids'::regclass),
    claimed_job text,
    claimed_tenant text,
    claimed_key text,
    claimed_at timestamp with time zone
);
CREATE TABLE jobsafety_lab.uncommitted_executions (
    namespace text NOT NULL,
    owner text NOT NULL,
    id bigint DEFAULT nextval('jobsafety_lab.execution_ids'::regclass) NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    trigger_key text NOT NULL,
    conflict_key text NOT NULL,
    token bigint,
    batches integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    state text NOT NULL,
    reason text,
    detail text,
    CONSTRAINT uncommitted_executions_state_check CHECK ((state = ANY (ARRAY['RUNNING'::text, 'SKIPPED'::text, 'REJECTED'::text, 'FAILED'::text])))
);
CREATE VIEW jobsafety_lab.executions AS
 SELECT uncommitted_executions.namespace,
    uncommitted_executions.owner,
    uncommitted_executions.id,
    uncommitted_executions.job,
    uncommitted_executions.tenant,
    uncommitted_executions.trigger_key,
    uncommitted_executions.conflict_key,
    uncommitted_executions.token,
    uncommitted_executions.batches,
    uncommitted_executions.started_at,
    uncommitted_executions.finished_at,
    uncommitted_executions.state,
    uncommitted_executions.reason,
    uncommitted_executions.detail
   FROM jobsafety_lab.uncommitted_executions
UNION ALL
 SELECT committed_executions.namespace,
    committed_executions.owner,
    committed_executions.id,
    committed_executions.job,
    committed_executions.tenant,
    committed_executions.trigger_key,
    committed_executions.conflict_key,
    committed_executions.token,
    committed_executions.batches,
    committed_executions.started_at,
    committed_executions.finished_at,
    'COMMITTED'::text AS state,
    NULL::text AS reason,
    NULL::text AS detail
   FROM jobsafety_lab.committed_executions
UNION ALL
 SELECT r.namespace,
    r.claimed_owner AS owner,
    r.claimed_id AS id,
    r.claimed_job AS job,
    r.claimed_tenant AS tenant,
    r.claimed_key AS trigger_key,
    r.conflict_key,
    r.claimed_token AS token,
        CASE
            WHEN (r.fence = r.claimed_token) THEN r.fence_batch
            ELSE 0
        END AS batches,
    r.claimed_at AS started_at,
    NULL::timestamp with time zone AS finished_at,
    'RUNNING'::text AS state,
    NULL::text AS reason,
    NULL::text AS detail
   FROM jobsafety_lab.resources r
  WHERE (r.claim_open AND (r.claimed_owner IS NOT NULL) AND (NOT (EXISTS ( SELECT
           FROM jobsafety_lab.uncommitted_executions
          WHERE ((uncommitted_executions.namespace = r.namespace) AND (uncommitted_executions.owner = r.claimed_owner))))));
CREATE VIEW jobsafety_lab.execution_states AS
 SELECT x.namespace,
    x.owner,
    x.id,
    x.job,
    x.tenant,
    x.trigger_key,
    x.conflict_key,
    x.token,
    x.batches,
    x.started_at,
    x.finished_at,
    x.state,
    x.reason,
    x.detail,
        CASE
            WHEN (x.state <> 'COMMITTED'::text) THEN x.state
            ELSE ( SELECT
                    CASE
                        WHEN (count(*) = 0) THEN 'COMMITTED'::text
                        WHEN bool_or((e.state = 'MANUAL_REVIEW'::text)) THEN 'MANUAL_REVIEW'::text
                        WHEN bool_or((e.state = 'UNKNOWN'::text)) THEN 'RECONCILIATION_REQUIRED'::text
                        WHEN bool_or((e.state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text]))) THEN 'EFFECT_PENDING'::text
                        ELSE 'COMPLETED'::text
                    END AS "case"
               FROM jobsafety_lab.effects e
              WHERE ((e.namespace = x.namespace) AND (e.owner = x.owner)))
        END AS current_state
   FROM jobsafety_lab.executions x;
CREATE TABLE jobsafety_lab.jobs (
    namespace text NOT NULL,
    job text NOT NULL,
    schedule text NOT NULL,
    time_zone text NOT NULL,
    resource text NOT NULL,
    per_tenant boolean NOT NULL,
    lease_ttl interval NOT NULL,
    max_attempts integer NOT NULL,
    rosters bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety_lab.lab_migrations (
    version bigint NOT NULL,
    dirty boolean NOT NULL
);
CREATE TABLE jobsafety_lab.namespaces (
    namespace text NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    home_region text DEFAULT ''::text NOT NULL,
    region_epoch bigint DEFAULT 1 NOT NULL,
    min_writer integer DEFAULT 1 NOT NULL,
    checkpoint_schema integer DEFAULT 1 NOT NULL,
    CONSTRAINT min_writer_within_checkpoint_schema CHECK ((min_writer <= checkpoint_schema))
);
CREATE TABLE jobsafety_lab.providers (
    namespace text NOT NULL,
    provider text NOT NULL,
    deduplicates_for interval NOT NULL,
    can_look_up boolean NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety_lab.receipts (
    namespace text NOT NULL,
    operation_id text NOT NULL,
    receipt text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE jobsafety_lab.recent_runs (
    id bigint NOT NULL,
    scenario text NOT NULL,
    mode text NOT NULL,
    first_token bigint NOT NULL,
    expected bigint NOT NULL,
    final bigint NOT NULL,
    verdict text NOT NULL,
    finished_at timestamp with time zone DEFAULT now() NOT NULL,
    without_safeguards text DEFAULT ''::text NOT NULL
);
ALTER TABLE jobsafety_lab.recent_runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety_lab.recent_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety_lab.run_requests (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    id bigint NOT NULL,
    requested_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE jobsafety_lab.run_requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME jobsafety_lab.run_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE jobsafety_lab.sandboxes (
    namespace text NOT NULL,
    redis_keys text[] NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE jobsafety_lab.schedules (
    namespace text NOT NULL,
    job text NOT NULL,
    tenant text NOT NULL,
    next_tick timestamp with time zone NOT NULL,
    started boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL,
    parked boolean DEFAULT false NOT NULL,
    last_tick timestamp with time zone,
    last_outcome text,
    last_error text,
    CONSTRAINT schedules_last_outcome_check CHECK ((last_outcome = ANY (ARRAY['COMMITTED'::text, 'GAVE_UP'::text, 'MISSED'::text])))
);
CREATE TABLE jobsafety_lab.summaries (
    namespace text NOT NULL,
    conflict_key text NOT NULL,
    value bigint DEFAULT 0 NOT NULL,
    writers text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE jobsafety_lab.tenants (
    namespace text NOT NULL,
    tenant text NOT NULL,
    active boolean DEFAULT true NOT NULL,
    revision bigint DEFAULT 1 NOT NULL
);
CREATE TABLE public.ledger (
    job text,
    tenant text,
    key text,
    batch integer,
    release text
);
CREATE TABLE public.receipts (
    key text,
    id text,
    receipt text
);
INSERT INTO jobsafety.audit_log OVERRIDING SYSTEM VALUE VALUES ('shop', 1, '2026-12-30 00:28:00.751848+00', 'operator', 'pause', 'report', 'before the upgrade', '', '26CANG5B7E53BJIWK2JFYFCN32');
INSERT INTO jobsafety.audit_log OVERRIDING SYSTEM VALUE VALUES ('shop', 2, '2026-12-30 00:28:02.159428+00', 'operator', 'run-now', 'refund', 'before the upgrade', '', 'R3R5KKIR24TEJXNZGZV67JDWMH');
INSERT INTO jobsafety.audit_log OVERRIDING SYSTEM VALUE VALUES ('shop', 3, '2026-12-30 00:28:02.175043+00', 'operator', 'abandon', 'op_c544629ade1016c50233e26a190d4279', 'before the upgrade', '“abandoned” at mail, which was MANUAL_REVIEW', '6TFHWE6YECWZTQ7E4BFXXP2ALT');
INSERT INTO jobsafety.audit_log OVERRIDING SYSTEM VALUE VALUES ('shop', 4, '2026-12-30 00:28:02.182111+00', 'operator', 'mark-applied', 'op_2297c8151a4c3af4e0b184622f55a8f8', 'before the upgrade', '“marked-applied” at mail, which was MANUAL_REVIEW', 'UQQLH473JTBDYHFCQUSOL3I5ES');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'close-day', '', 'tick:2016-02-29T00:00:00Z', 'AUPWZ4SFLKWREVG6UC3HDJTF7Z', 0, NULL, true, '2026-12-30 00:28:00.790217+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'invoice', 'globex', 'tick:2024-02-29T00:00:00Z', 'EJPE2JTR3MYCUFSPIJVRSQ5IAB', 0, NULL, true, '2026-12-30 00:28:00.793946+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'export', '', 'tick:2024-02-29T00:00:00Z', 'HL357ORI3FIWJAHGR4K573GZF7', 0, '\x32', false, '2026-12-30 00:28:00.795185+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'invoice', 'acme', 'tick:2024-02-29T00:00:00Z', 'VIBJ3CFYTS35B23RG5JXKOH2P7', 0, NULL, true, '2026-12-30 00:28:00.811333+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'close-day', '', 'tick:2020-02-29T00:00:00Z', 'FFAFCD5FX4MEDXJ3PV4TXYTNYN', 0, NULL, true, '2026-12-30 00:28:00.815371+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'close-day', '', 'tick:2024-02-29T00:00:00Z', 'VLVX33CPRWB6AZSOOPFR2XAOIK', 0, NULL, true, '2026-12-30 00:28:00.830228+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'refund', '', 'trigger:order-1', 'BXQKWBKLT2S5LNWURJ34CRDBUW', 0, NULL, true, '2026-12-30 00:28:00.870614+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'invoice', 'acme', 'trigger:extra', 'I2CHNTFJDZOHBHW4EYHDJWU3Q6', 0, NULL, true, '2026-12-30 00:28:00.879159+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'notify', '', 'trigger:first', 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 0, NULL, true, '2026-12-30 00:28:00.885973+00');
INSERT INTO jobsafety.checkpoints VALUES ('shop', 'import', '', 'trigger:file-1', 'IYV56ADVZY2EERSLATVLDV2SAW', 0, '\x32', false, '2026-12-30 00:28:00.890923+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'AUPWZ4SFLKWREVG6UC3HDJTF7Z', 1, 'close-day', '', 'tick:2016-02-29T00:00:00Z', 'books', 1, 1, '2026-12-30 00:28:00.784006+00', '2026-12-30 00:28:00.792895+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'EJPE2JTR3MYCUFSPIJVRSQ5IAB', 4, 'invoice', 'globex', 'tick:2024-02-29T00:00:00Z', 'invoices:globex', 1, 1, '2026-12-30 00:28:00.787484+00', '2026-12-30 00:28:00.800473+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'VIBJ3CFYTS35B23RG5JXKOH2P7', 8, 'invoice', 'acme', 'tick:2024-02-29T00:00:00Z', 'invoices:acme', 1, 1, '2026-12-30 00:28:00.801079+00', '2026-12-30 00:28:00.814233+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'FFAFCD5FX4MEDXJ3PV4TXYTNYN', 10, 'close-day', '', 'tick:2020-02-29T00:00:00Z', 'books', 2, 1, '2026-12-30 00:28:00.813153+00', '2026-12-30 00:28:00.817534+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'VLVX33CPRWB6AZSOOPFR2XAOIK', 12, 'close-day', '', 'tick:2024-02-29T00:00:00Z', 'books', 3, 1, '2026-12-30 00:28:00.828942+00', '2026-12-30 00:28:00.83128+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'BXQKWBKLT2S5LNWURJ34CRDBUW', 14, 'refund', '', 'trigger:order-1', 'books', 4, 1, '2026-12-30 00:28:00.869586+00', '2026-12-30 00:28:00.871593+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'I2CHNTFJDZOHBHW4EYHDJWU3Q6', 19, 'invoice', 'acme', 'trigger:extra', 'invoices:acme', 2, 1, '2026-12-30 00:28:00.878186+00', '2026-12-30 00:28:00.880254+00');
INSERT INTO jobsafety.committed_executions VALUES ('shop', 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 23, 'notify', '', 'trigger:first', 'notices', 1, 1, '2026-12-30 00:28:00.884485+00', '2026-12-30 00:28:00.886798+00');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_4931dc686eb8ee0c7dfd0c2ab569d85e', 1, NULL, '2026-12-30 00:28:00.937344+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_c7f0b71702ffc0cf9eae17cd0b09f850', 1, NULL, '2026-12-30 00:28:00.937257+00', '2026-12-30 00:28:00.942602+00', false, true, 'CONFIRMED', 'ch_1');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_c544629ade1016c50233e26a190d4279', 1, NULL, '2026-12-30 00:28:00.944735+00', '2026-12-30 00:28:00.946351+00', false, true, 'UNKNOWN', '502');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_fdbc8b2c153536c884686f8ce21ea960', 1, NULL, '2026-12-30 00:28:00.941355+00', '2026-12-30 00:28:00.947491+00', false, true, 'UNKNOWN', '502');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_29caf47da50b7a36b04646c43f0d41a3', 1, NULL, '2026-12-30 00:28:00.949585+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_c7842b174fedbf093f69ac467f733d34', 1, NULL, '2026-12-30 00:28:00.945462+00', '2026-12-30 00:28:00.949674+00', false, true, 'DECLINED', '402 the card has expired');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_2297c8151a4c3af4e0b184622f55a8f8', 1, NULL, '2026-12-30 00:28:00.947996+00', '2026-12-30 00:28:00.950294+00', false, true, 'UNKNOWN', '502');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_67a1c20b6f5a934a0138067b1de56b6d', 1, NULL, '2026-12-30 00:28:00.949215+00', '2026-12-30 00:28:00.951002+00', false, true, 'PENDING', '429');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_698386586423daf550b32d0fead20679', 1, NULL, '2026-12-30 00:28:00.950945+00', '2026-12-30 00:28:00.952299+00', false, true, 'UNKNOWN', '502');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_716ef0bb62f621f6618d5731f26a7c06', 1, NULL, '2026-12-30 00:28:00.948589+00', '2026-12-30 00:28:00.951952+00', false, true, 'UNKNOWN', '502');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_c544629ade1016c50233e26a190d4279', 2, NULL, '2026-12-30 00:28:01.96306+00', '2026-12-30 00:28:01.964248+00', false, false, 'MANUAL_REVIEW', 'the outcome is unknown, and the provider would not recognise a resend');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_716ef0bb62f621f6618d5731f26a7c06', 2, NULL, '2026-12-30 00:28:01.965399+00', '2026-12-30 00:28:01.966279+00', false, false, 'MANUAL_REVIEW', 'the outcome is unknown, and the provider would not recognise a resend');
INSERT INTO jobsafety.effect_attempts VALUES ('shop', 'op_2297c8151a4c3af4e0b184622f55a8f8', 2, NULL, '2026-12-30 00:28:01.964381+00', '2026-12-30 00:28:01.96634+00', false, false, 'MANUAL_REVIEW', 'the outcome is unknown, and the provider would not recognise a resend');
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_e4aa9231db943c7232d719abdfb531d8', 11, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'mail', 'behind-review', 'letters', '\x626568696e642d726576696577', 'PENDING', 0, '2026-12-30 00:28:00.885973+00', NULL, NULL, '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_4931dc686eb8ee0c7dfd0c2ab569d85e', 7, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'mail', 'in-flight-mail', NULL, '\x696e2d666c696768742d6d61696c', 'IN_FLIGHT', 1, '2026-12-30 00:29:00.937344+00', '2026-12-30 00:28:00.937344+00', NULL, '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_c7f0b71702ffc0cf9eae17cd0b09f850', 1, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'cards', 'confirmed', NULL, '\x636f6e6669726d6564', 'CONFIRMED', 1, '2026-12-30 00:28:00.942602+00', '2026-12-30 00:28:00.937257+00', 'ch_1', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_fdbc8b2c153536c884686f8ce21ea960', 6, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'bank', 'unknown-at-bank', NULL, '\x756e6b6e6f776e2d61742d62616e6b', 'UNKNOWN', 1, '2026-12-30 00:29:00.947491+00', '2026-12-30 00:28:00.941355+00', '502', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_29caf47da50b7a36b04646c43f0d41a3', 4, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'cards', 'in-flight', NULL, '\x696e2d666c69676874', 'IN_FLIGHT', 1, '2026-12-30 00:29:00.949585+00', '2026-12-30 00:28:00.949585+00', NULL, '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_c7842b174fedbf093f69ac467f733d34', 2, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'cards', 'declined', NULL, '\x6465636c696e6564', 'DECLINED', 1, '2026-12-30 00:28:00.949674+00', '2026-12-30 00:28:00.945462+00', '402 the card has expired', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_67a1c20b6f5a934a0138067b1de56b6d', 3, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'cards', 'not-applied', NULL, '\x6e6f742d6170706c696564', 'PENDING', 1, '2026-12-30 00:29:00.951002+00', NULL, '429', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_698386586423daf550b32d0fead20679', 5, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'cards', 'unknown', NULL, '\x756e6b6e6f776e', 'UNKNOWN', 1, '2026-12-30 00:29:00.952299+00', '2026-12-30 00:28:00.950945+00', '502', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_716ef0bb62f621f6618d5731f26a7c06', 10, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'mail', 'in-review', 'letters', '\x696e2d726576696577', 'MANUAL_REVIEW', 2, '2026-12-30 00:28:01.966279+00', '2026-12-30 00:28:00.948589+00', 'the outcome is unknown, and the provider would not recognise a resend', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_c544629ade1016c50233e26a190d4279', 8, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'mail', 'abandoned', NULL, '\x6162616e646f6e6564', 'ABANDONED', 2, '2026-12-30 00:28:02.175043+00', '2026-12-30 00:28:00.944735+00', 'the outcome is unknown, and the provider would not recognise a resend', '2026-12-30 00:28:00.885973+00', NULL, NULL);
INSERT INTO jobsafety.effects OVERRIDING SYSTEM VALUE VALUES ('shop', 'op_2297c8151a4c3af4e0b184622f55a8f8', 9, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 'mail', 'marked-applied', NULL, '\x6d61726b65642d6170706c696564', 'UNKNOWN', 2, '2026-12-30 00:28:02.182111+00', '2026-12-30 00:28:00.947996+00', 'the outcome is unknown, and the provider would not recognise a resend', '2026-12-30 00:28:00.885973+00', 'CONFIRM', 'seen in the mail log');
INSERT INTO jobsafety.engine_migrations VALUES (7, false);
INSERT INTO jobsafety.jobs VALUES ('shop', 'close-day', '0 0 29 2 *', 'UTC', 'books', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.45674+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'invoice', '0 0 29 2 *', 'UTC', 'invoices', true, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456834+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'export', '0 0 29 2 *', 'UTC', 'exports', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456853+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'sync', '0 0 29 2 *', 'UTC', 'stock', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456868+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'audit', '0 0 29 2 *', 'UTC', 'audits', false, '00:00:02', 1, '{2955125078343954566}', false, '2026-12-30 00:28:01.456883+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'report', '0 0 29 2 *', 'UTC', 'reports', false, '00:00:02', 5, '{2955125078343954566}', true, '2026-12-30 00:28:01.456897+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'import', '', 'UTC', 'imports', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456912+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'refund', '', 'UTC', 'books', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456927+00');
INSERT INTO jobsafety.jobs VALUES ('shop', 'notify', '', 'UTC', 'notices', false, '00:00:02', 5, '{2955125078343954566}', false, '2026-12-30 00:28:01.456941+00');
INSERT INTO jobsafety.namespaces VALUES ('shop', 1, '', 1, 1, 1);
INSERT INTO jobsafety.providers VALUES ('shop', 'bank', '00:00:00', true, '2026-12-30 00:28:01.450115+00');
INSERT INTO jobsafety.providers VALUES ('shop', 'cards', '24:00:00', false, '2026-12-30 00:28:01.450115+00');
INSERT INTO jobsafety.providers VALUES ('shop', 'mail', '00:00:00', false, '2026-12-30 00:28:01.450115+00');
INSERT INTO jobsafety.receipts VALUES ('shop', 'op_c7f0b71702ffc0cf9eae17cd0b09f850', 'ch_1', '2026-12-30 00:28:00.942602+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'stock', 1, NULL, 0, 0, true, 3, 'sync', '', 'tick:2024-02-29T00:00:00Z', '2026-12-30 00:28:00.783052+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'audits', 1, NULL, 0, 0, true, 2, 'audit', '', 'tick:2024-02-29T00:00:00Z', '2026-12-30 00:28:00.784998+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'invoices:globex', 1, 'EJPE2JTR3MYCUFSPIJVRSQ5IAB', 1, 1, false, 4, 'invoice', 'globex', 'tick:2024-02-29T00:00:00Z', '2026-12-30 00:28:00.787484+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'exports', 1, 'HL357ORI3FIWJAHGR4K573GZF7', 1, 2, true, 5, 'export', '', 'tick:2024-02-29T00:00:00Z', '2026-12-30 00:28:00.789972+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'invoices:acme', 2, 'I2CHNTFJDZOHBHW4EYHDJWU3Q6', 2, 1, false, 19, 'invoice', 'acme', 'trigger:extra', '2026-12-30 00:28:00.878186+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'books', 6, NULL, 4, 1, true, 21, 'refund', '', 'trigger:order-2', '2026-12-30 00:28:00.881155+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'notices', 1, 'KPRKKLYLXKQ5UVCIWRIGKW7K35', 1, 1, false, 23, 'notify', '', 'trigger:first', '2026-12-30 00:28:00.884485+00');
INSERT INTO jobsafety.resources VALUES ('shop', 'imports', 1, 'IYV56ADVZY2EERSLATVLDV2SAW', 1, 2, true, 24, 'import', '', 'trigger:file-1', '2026-12-30 00:28:00.890214+00');
INSERT INTO jobsafety.run_requests OVERRIDING SYSTEM VALUE VALUES ('shop', 'refund', '', 1, '2026-12-30 00:28:02.159428+00', '2026-12-30 00:28:02.159428+00');
INSERT INTO jobsafety.schedules VALUES ('shop', 'export', '', '2024-02-29 00:00:00+00', true, 0, '2026-12-30 00:28:01.435848+00', false, NULL, NULL, NULL);
INSERT INTO jobsafety.schedules VALUES ('shop', 'audit', '', '2028-02-29 00:00:00+00', false, 0, '2028-02-29 00:00:00+00', false, '2024-02-29 00:00:00+00', 'GAVE_UP', 'DOMAIN_FAILURE: the job failed: the warehouse is down');
INSERT INTO jobsafety.schedules VALUES ('shop', 'sync', '', '2024-02-29 00:00:00+00', true, 1, '2026-12-30 00:29:00.804231+00', false, NULL, NULL, 'DOMAIN_FAILURE: the job failed: the warehouse is down');
INSERT INTO jobsafety.schedules VALUES ('shop', 'invoice', 'globex', '2028-02-29 00:00:00+00', false, 0, '2028-02-29 00:00:00+00', false, '2024-02-29 00:00:00+00', 'COMMITTED', NULL);
INSERT INTO jobsafety.schedules VALUES ('shop', 'invoice', 'acme', '2028-02-29 00:00:00+00', false, 0, '2028-02-29 00:00:00+00', false, '2024-02-29 00:00:00+00', 'COMMITTED', NULL);
INSERT INTO jobsafety.schedules VALUES ('shop', 'close-day', '', '2028-02-29 00:00:00+00', false, 0, '2028-02-29 00:00:00+00', false, '2024-02-29 00:00:00+00', 'COMMITTED', NULL);
INSERT INTO jobsafety.schedules VALUES ('shop', 'report', '', '2024-02-29 00:00:00+00', false, 0, '2026-12-30 00:28:00.754804+00', true, NULL, NULL, NULL);
INSERT INTO jobsafety.tenants VALUES ('shop', 'acme', true, 1);
INSERT INTO jobsafety.tenants VALUES ('shop', 'globex', true, 1);
INSERT INTO jobsafety.tenants VALUES ('shop', 'initech', false, 2);
INSERT INTO jobsafety.uncommitted_executions VALUES ('shop', 'C5GY7ZVACEIZBOXG33O3KHUA7D', 2, 'audit', '', 'tick:2024-02-29T00:00:00Z', 'audits', 1, 0, '2026-12-30 00:28:00.784998+00', '2026-12-30 00:28:00.797115+00', 'FAILED', 'DOMAIN_FAILURE', 'DOMAIN_FAILURE: the job failed: the warehouse is down');
INSERT INTO jobsafety.uncommitted_executions VALUES ('shop', 'TO4DA2JCXUXO2YDDXOCSQMCXUY', 3, 'sync', '', 'tick:2024-02-29T00:00:00Z', 'stock', 1, 0, '2026-12-30 00:28:00.783052+00', '2026-12-30 00:28:00.791617+00', 'FAILED', 'DOMAIN_FAILURE', 'DOMAIN_FAILURE: the job failed: the warehouse is down');
INSERT INTO jobsafety.uncommitted_executions VALUES ('shop', 'S74AYKWVYTL6S5MM4I4MJIHFSF', 17, 'refund', '', 'trigger:order-1', 'books', 5, 0, '2026-12-30 00:28:00.874388+00', '2026-12-30 00:28:00.874388+00', 'SKIPPED', 'ALREADY_DONE', 'ALREADY_DONE: this tick or trigger has already committed');
INSERT INTO jobsafety.uncommitted_executions VALUES ('shop', 'XAJU57F6BAKWTMXIFGVTEA32KF', 21, 'refund', '', 'trigger:order-2', 'books', 6, 0, '2026-12-30 00:28:00.881155+00', '2026-12-30 00:28:00.882034+00', 'FAILED', 'DOMAIN_FAILURE', 'DOMAIN_FAILURE: the job failed: the warehouse is down');
INSERT INTO jobsafety_lab.engine_migrations VALUES (7, false);
INSERT INTO jobsafety_lab.lab_migrations VALUES (6, false);
INSERT INTO jobsafety_lab.recent_runs OVERRIDING SYSTEM VALUE VALUES (1, 'LEASE_OVERRUN', 'SAFE', 41, 42, 42, 'HELD', '2026-12-30 00:28:02.413424+00', '');
INSERT INTO jobsafety_lab.recent_runs OVERRIDING SYSTEM VALUE VALUES (2, 'LEASE_OVERRUN', 'UNSAFE', 41, 42, 41, 'VIOLATED', '2026-12-30 00:28:02.542403+00', 'fence');
INSERT INTO public.ledger VALUES ('close-day', '', 'tick:2016-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('invoice', 'globex', 'tick:2024-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('export', '', 'tick:2024-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('export', '', 'tick:2024-02-29T00:00:00Z', 2, 'old');
INSERT INTO public.ledger VALUES ('invoice', 'acme', 'tick:2024-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('close-day', '', 'tick:2020-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('close-day', '', 'tick:2024-02-29T00:00:00Z', 1, 'old');
INSERT INTO public.ledger VALUES ('refund', '', 'trigger:order-1', 1, 'old');
INSERT INTO public.ledger VALUES ('invoice', 'acme', 'trigger:extra', 1, 'old');
INSERT INTO public.ledger VALUES ('import', '', 'trigger:file-1', 1, 'old');
INSERT INTO public.ledger VALUES ('import', '', 'trigger:file-1', 2, 'old');
INSERT INTO public.receipts VALUES ('confirmed', 'op_c7f0b71702ffc0cf9eae17cd0b09f850', 'ch_1');
SELECT pg_catalog.setval('jobsafety.audit_log_id_seq', 4, true);
SELECT pg_catalog.setval('jobsafety.effects_id_seq', 11, true);
SELECT pg_catalog.setval('jobsafety.execution_ids', 24, true);
SELECT pg_catalog.setval('jobsafety.run_requests_id_seq', 1, true);
SELECT pg_catalog.setval('jobsafety_lab.audit_log_id_seq', 1, false);
SELECT pg_catalog.setval('jobsafety_lab.effects_id_seq', 1, false);
SELECT pg_catalog.setval('jobsafety_lab.execution_ids', 7, true);
SELECT pg_catalog.setval('jobsafety_lab.recent_runs_id_seq', 2, true);
SELECT pg_catalog.setval('jobsafety_lab.run_requests_id_seq', 1, false);
ALTER TABLE ONLY jobsafety.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (namespace, id);
ALTER TABLE ONLY jobsafety.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (namespace, job, tenant, trigger_key);
ALTER TABLE ONLY jobsafety.committed_executions
    ADD CONSTRAINT committed_executions_pkey PRIMARY KEY (namespace, owner);
ALTER TABLE ONLY jobsafety.effect_attempts
    ADD CONSTRAINT effect_attempts_pkey PRIMARY KEY (namespace, operation_id, attempt);
ALTER TABLE ONLY jobsafety.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (namespace, operation_id);
ALTER TABLE ONLY jobsafety.engine_migrations
    ADD CONSTRAINT engine_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY jobsafety.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (namespace, job);
ALTER TABLE ONLY jobsafety.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (namespace);
ALTER TABLE ONLY jobsafety.providers
    ADD CONSTRAINT providers_pkey PRIMARY KEY (namespace, provider);
ALTER TABLE ONLY jobsafety.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (namespace, operation_id);
ALTER TABLE ONLY jobsafety.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (namespace, conflict_key);
ALTER TABLE ONLY jobsafety.run_requests
    ADD CONSTRAINT run_requests_pkey PRIMARY KEY (namespace, job, tenant);
ALTER TABLE ONLY jobsafety.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (namespace, job, tenant);
ALTER TABLE ONLY jobsafety.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (namespace, tenant);
ALTER TABLE ONLY jobsafety.uncommitted_executions
    ADD CONSTRAINT uncommitted_executions_pkey PRIMARY KEY (namespace, owner);
ALTER TABLE ONLY jobsafety_lab.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (namespace, id);
ALTER TABLE ONLY jobsafety_lab.canaries
    ADD CONSTRAINT canaries_pkey PRIMARY KEY (namespace);
ALTER TABLE ONLY jobsafety_lab.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (namespace, job, tenant, trigger_key);
ALTER TABLE ONLY jobsafety_lab.committed_executions
    ADD CONSTRAINT committed_executions_pkey PRIMARY KEY (namespace, owner);
ALTER TABLE ONLY jobsafety_lab.effect_attempts
    ADD CONSTRAINT effect_attempts_pkey PRIMARY KEY (namespace, operation_id, attempt);
ALTER TABLE ONLY jobsafety_lab.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (namespace, operation_id);
ALTER TABLE ONLY jobsafety_lab.engine_migrations
    ADD CONSTRAINT engine_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY jobsafety_lab.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (namespace, job);
ALTER TABLE ONLY jobsafety_lab.lab_migrations
    ADD CONSTRAINT lab_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY jobsafety_lab.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (namespace);
ALTER TABLE ONLY jobsafety_lab.providers
    ADD CONSTRAINT providers_pkey PRIMARY KEY (namespace, provider);
ALTER TABLE ONLY jobsafety_lab.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (namespace, operation_id);
ALTER TABLE ONLY jobsafety_lab.recent_runs
    ADD CONSTRAINT recent_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY jobsafety_lab.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (namespace, conflict_key);
ALTER TABLE ONLY jobsafety_lab.run_requests
    ADD CONSTRAINT run_requests_pkey PRIMARY KEY (namespace, job, tenant);
ALTER TABLE ONLY jobsafety_lab.sandboxes
    ADD CONSTRAINT sandboxes_pkey PRIMARY KEY (namespace);
ALTER TABLE ONLY jobsafety_lab.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (namespace, job, tenant);
ALTER TABLE ONLY jobsafety_lab.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (namespace, conflict_key);
ALTER TABLE ONLY jobsafety_lab.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (namespace, tenant);
ALTER TABLE ONLY jobsafety_lab.uncommitted_executions
    ADD CONSTRAINT uncommitted_executions_pkey PRIMARY KEY (namespace, owner);
CREATE INDEX audit_log_of_subject ON jobsafety.audit_log USING btree (namespace, subject, id);
CREATE UNIQUE INDEX audit_log_once ON jobsafety.audit_log USING btree (namespace, submission);
CREATE INDEX checkpoints_by_age ON jobsafety.checkpoints USING btree (namespace COLLATE "C", created_at);
CREATE INDEX committed_by_age ON jobsafety.committed_executions USING btree (namespace COLLATE "C", started_at);
CREATE INDEX committed_newest ON jobsafety.committed_executions USING btree (namespace COLLATE "C", id);
CREATE INDEX committed_of_job ON jobsafety.committed_executions USING btree (job, namespace, id);
CREATE INDEX committed_of_key ON jobsafety.committed_executions USING btree (trigger_key, namespace, id);
CREATE INDEX committed_of_resource ON jobsafety.committed_executions USING btree (conflict_key, namespace, id);
CREATE INDEX committed_of_tenant ON jobsafety.committed_executions USING btree (tenant, namespace, id);
CREATE INDEX effects_by_key ON jobsafety.effects USING btree (namespace, effect_key COLLATE "C", id) WHERE (id > 0);
CREATE INDEX effects_by_state ON jobsafety.effects USING btree (namespace, state, id) WHERE (state <> 'CONFIRMED'::text);
CREATE INDEX effects_due ON jobsafety.effects USING btree (namespace, provider, due_at, id) WHERE (state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text, 'UNKNOWN'::text]));
CREATE INDEX effects_final ON jobsafety.effects USING btree (namespace, due_at) WHERE (state = ANY (ARRAY['CONFIRMED'::text, 'DECLINED'::text, 'ABANDONED'::text]));
CREATE INDEX effects_in_order ON jobsafety.effects USING btree (namespace, provider, ordering_key, id) WHERE ((ordering_key IS NOT NULL) AND (state <> ALL (ARRAY['CONFIRMED'::text, 'DECLINED'::text, 'ABANDONED'::text])));
CREATE INDEX effects_in_review ON jobsafety.effects USING btree (namespace, provider) WHERE (state = 'MANUAL_REVIEW'::text);
CREATE INDEX effects_newest ON jobsafety.effects USING btree (namespace, id) WHERE (id > 0);
CREATE INDEX effects_of_execution ON jobsafety.effects USING btree (owner, namespace);
CREATE INDEX effects_open ON jobsafety.effects USING btree (namespace, id) WHERE (state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text, 'UNKNOWN'::text, 'MANUAL_REVIEW'::text]));
CREATE INDEX run_requests_due ON jobsafety.run_requests USING btree (namespace, due_at) WHERE (id > 0);
CREATE INDEX schedules_due ON jobsafety.schedules USING btree (namespace, due_at) WHERE (NOT parked);
CREATE INDEX uncommitted_by_age ON jobsafety.uncommitted_executions USING btree (namespace COLLATE "C", started_at);
CREATE INDEX uncommitted_by_job_state ON jobsafety.uncommitted_executions USING btree (job, state, namespace, id);
CREATE INDEX uncommitted_by_reason ON jobsafety.uncommitted_executions USING btree (reason, namespace, id);
CREATE INDEX uncommitted_by_state ON jobsafety.uncommitted_executions USING btree (state, namespace, id);
CREATE INDEX uncommitted_in_trouble ON jobsafety.uncommitted_executions USING btree (conflict_key, namespace, id) WHERE (state <> 'SKIPPED'::text);
CREATE INDEX uncommitted_newest ON jobsafety.uncommitted_executions USING btree (namespace, id) WHERE (id > 0);
CREATE INDEX uncommitted_of_job ON jobsafety.uncommitted_executions USING btree (job, namespace, id);
CREATE INDEX uncommitted_of_key ON jobsafety.uncommitted_executions USING btree (trigger_key, namespace, id);
CREATE INDEX uncommitted_of_resource ON jobsafety.uncommitted_executions USING btree (conflict_key, namespace, id);
CREATE INDEX uncommitted_of_tenant ON jobsafety.uncommitted_executions USING btree (tenant, namespace, id) WHERE (tenant <> ''::text);
CREATE INDEX audit_log_of_subject ON jobsafety_lab.audit_log USING btree (namespace, subject, id);
CREATE UNIQUE INDEX audit_log_once ON jobsafety_lab.audit_log USING btree (namespace, submission);
CREATE INDEX checkpoints_by_age ON jobsafety_lab.checkpoints USING btree (namespace COLLATE "C", created_at);
CREATE INDEX committed_by_age ON jobsafety_lab.committed_executions USING btree (namespace COLLATE "C", started_at);
CREATE INDEX effects_due ON jobsafety_lab.effects USING btree (namespace, provider, due_at, id) WHERE (state = ANY (ARRAY['PENDING'::text, 'IN_FLIGHT'::text, 'UNKNOWN'::text]));
CREATE INDEX effects_final ON jobsafety_lab.effects USING btree (namespace, due_at) WHERE (state = ANY (ARRAY['CONFIRMED'::text, 'DECLINED'::text, 'ABANDONED'::text]));
CREATE INDEX effects_in_order ON jobsafety_lab.effects USING btree (namespace, provider, ordering_key, id) WHERE ((ordering_key IS NOT NULL) AND (state <> ALL (ARRAY['CONFIRMED'::text, 'DECLINED'::text, 'ABANDONED'::text])));
CREATE INDEX effects_in_review ON jobsafety_lab.effects USING btree (namespace, provider) WHERE (state = 'MANUAL_REVIEW'::text);
CREATE INDEX effects_of_execution ON jobsafety_lab.effects USING btree (owner, namespace);
CREATE INDEX run_requests_due ON jobsafety_lab.run_requests USING btree (namespace, due_at) WHERE (id > 0);
CREATE INDEX schedules_due ON jobsafety_lab.schedules USING btree (namespace, due_at) WHERE (NOT parked);
CREATE INDEX uncommitted_by_age ON jobsafety_lab.uncommitted_executions USING btree (namespace COLLATE "C", started_at);
CREATE TRIGGER keep_execution AFTER UPDATE OF claimed_owner ON jobsafety.resources FOR EACH ROW WHEN ((old.claim_open AND (old.claimed_owner IS NOT NULL))) EXECUTE FUNCTION jobsafety.keep_execution();
CREATE TRIGGER lock_authority BEFORE INSERT OR DELETE OR UPDATE ON jobsafety.namespaces FOR EACH ROW EXECUTE FUNCTION jobsafety.lock_authority();
CREATE TRIGGER lock_authority BEFORE INSERT OR DELETE OR UPDATE ON jobsafety.tenants FOR EACH ROW EXECUTE FUNCTION jobsafety.lock_authority();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety.namespaces FOR EACH ROW WHEN (((new.epoch < old.epoch) OR (new.region_epoch < old.region_epoch) OR (new.min_writer < old.min_writer) OR (new.checkpoint_schema < old.checkpoint_schema))) EXECUTE FUNCTION jobsafety.refuse_rewind();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety.tenants FOR EACH ROW WHEN ((new.revision < old.revision)) EXECUTE FUNCTION jobsafety.refuse_rewind();
CREATE TRIGGER account_for_stale_commit AFTER INSERT ON jobsafety_lab.committed_executions FOR EACH ROW EXECUTE FUNCTION jobsafety_lab.account_for_stale_commit();
CREATE TRIGGER keep_execution AFTER UPDATE OF claimed_owner ON jobsafety_lab.resources FOR EACH ROW WHEN ((old.claim_open AND (old.claimed_owner IS NOT NULL))) EXECUTE FUNCTION jobsafety_lab.keep_execution();
CREATE TRIGGER lock_authority BEFORE INSERT OR DELETE OR UPDATE ON jobsafety_lab.namespaces FOR EACH ROW EXECUTE FUNCTION jobsafety_lab.lock_authority();
CREATE TRIGGER lock_authority BEFORE INSERT OR DELETE OR UPDATE ON jobsafety_lab.tenants FOR EACH ROW EXECUTE FUNCTION jobsafety_lab.lock_authority();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety_lab.namespaces FOR EACH ROW WHEN (((new.epoch < old.epoch) OR (new.region_epoch < old.region_epoch) OR (new.min_writer < old.min_writer) OR (new.checkpoint_schema < old.checkpoint_schema))) EXECUTE FUNCTION jobsafety_lab.refuse_rewind();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON jobsafety_lab.tenants FOR EACH ROW WHEN ((new.revision < old.revision)) EXECUTE FUNCTION jobsafety_lab.refuse_rewind();
ALTER TABLE ONLY jobsafety.effect_attempts
    ADD CONSTRAINT effect_attempts_namespace_operation_id_fkey FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety.effects(namespace, operation_id) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety.receipts
    ADD CONSTRAINT receipts_namespace_operation_id_fkey FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety.effects(namespace, operation_id) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety.run_requests
    ADD CONSTRAINT run_requests_namespace_job_fkey FOREIGN KEY (namespace, job) REFERENCES jobsafety.jobs(namespace, job) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety.schedules
    ADD CONSTRAINT schedules_namespace_job_fkey FOREIGN KEY (namespace, job) REFERENCES jobsafety.jobs(namespace, job) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety_lab.effect_attempts
    ADD CONSTRAINT effect_attempts_namespace_operation_id_fkey FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety_lab.effects(namespace, operation_id) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety_lab.receipts
    ADD CONSTRAINT receipts_namespace_operation_id_fkey FOREIGN KEY (namespace, operation_id) REFERENCES jobsafety_lab.effects(namespace, operation_id) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety_lab.run_requests
    ADD CONSTRAINT run_requests_namespace_job_fkey FOREIGN KEY (namespace, job) REFERENCES jobsafety_lab.jobs(namespace, job) ON DELETE CASCADE;
ALTER TABLE ONLY jobsafety_lab.schedules
    ADD CONSTRAINT schedules_namespace_job_fkey FOREIGN KEY (namespace, job) REFERENCES jobsafety_lab.jobs(namespace, job) ON DELETE CASCADE;
GRANT USAGE ON SEQUENCE jobsafety.execution_ids TO PUBLIC;
GRANT USAGE ON SEQUENCE jobsafety_lab.execution_ids TO PUBLIC;
