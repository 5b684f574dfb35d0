-- Keeps a copy of the starting rows inside the job's database. Putting rows back takes a few
-- milliseconds, where copying a template database takes about fifty.
CREATE SCHEMA jobsafety_check;

CREATE VIEW jobsafety_check.relations AS
SELECT c.oid::regclass AS relation, c.relkind AS kind
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid >= 16384 AND n.nspname NOT LIKE 'pg\_%' AND n.nspname <> 'jobsafety_check';

CREATE TABLE jobsafety_check.tables (relation regclass, kind "char", columns text, copy text, mark text);
CREATE TABLE jobsafety_check.sequences (relation regclass, value bigint, called boolean);
CREATE TABLE jobsafety_check.catalog (mark text);

-- A mark changes with each committed insert, update or delete.
CREATE FUNCTION jobsafety_check.mark(relation regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE mark text;
BEGIN
  IF NOT (SELECT relispopulated FROM pg_class WHERE oid = relation) THEN RETURN ''; END IF;
  EXECUTE format('SELECT concat(count(*), '' '', sum(xmin::text::bigint)) FROM ONLY %s', relation) INTO mark;
  RETURN mark;
END $$;

-- This one changes with DDL, other than that of temporary tables.
CREATE FUNCTION jobsafety_check.catalog_mark() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT concat(count(*), ' ', sum(version::text::bigint)) FROM (
              SELECT xmin FROM pg_class WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
    UNION ALL SELECT xmin FROM pg_namespace WHERE nspname NOT LIKE 'pg\_%'
    UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_trigger
    UNION ALL SELECT xmin FROM pg_enum
    UNION ALL SELECT xmin FROM pg_largeobject) AS rows (version));
END $$;

CREATE PROCEDURE jobsafety_check.save() LANGUAGE plpgsql AS $$
DECLARE
  r record;
  columns text;
  copy text;
BEGIN
  FOR r IN SELECT * FROM jobsafety_check.relations WHERE kind IN ('r', 'm', 'S') LOOP
    IF r.kind = 'S' THEN
      EXECUTE format('INSERT INTO jobsafety_check.sequences SELECT $1, last_value, is_called FROM %s', r.relation) USING r.relation;
      CONTINUE;
    END IF;
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) INTO columns
    FROM pg_attribute WHERE attrelid = r.relation AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
    copy := NULL;
    IF r.kind = 'r' AND columns IS NOT NULL AND jobsafety_check.mark(r.relation) <> '0 ' THEN
      copy := 'jobsafety_check.copy_' || r.relation::oid;
      EXECUTE format('CREATE TABLE %s AS SELECT %s FROM ONLY %s', copy, columns, r.relation);
    END IF;
    INSERT INTO jobsafety_check.tables VALUES (r.relation, r.kind, columns, copy, jobsafety_check.mark(r.relation));
  END LOOP;
  INSERT INTO jobsafety_check.catalog VALUES (jobsafety_check.catalog_mark());
END $$;

-- Gives each empty table its starting rows. The replica role keeps triggers and foreign keys quiet.
CREATE PROCEDURE jobsafety_check.refill(relations regclass[]) LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE t record;
BEGIN
  FOR t IN SELECT * FROM jobsafety_check.tables WHERE copy IS NOT NULL AND relation = ANY (relations) LOOP
    EXECUTE format('INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM %3$s', t.relation, t.columns, t.copy);
  END LOOP;
END $$;

CREATE PROCEDURE jobsafety_check.restore_tables(names text[]) LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE
  relations regclass[] := ARRAY(SELECT r.relation FROM jobsafety_check.relations r WHERE r.relation::text = ANY (names));
  relation regclass;
BEGIN
  FOREACH relation IN ARRAY relations LOOP
    EXECUTE format('DELETE FROM ONLY %s', relation);
  END LOOP;
  CALL jobsafety_check.refill(relations);
END $$;

-- Returns false if more than rows has changed. TRUNCATE, unlike DELETE, also restores the order
-- in which a query without ORDER BY finds the rows.
CREATE FUNCTION jobsafety_check.restore() RETURNS boolean LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE
  changed regclass[];
  emptied regclass[];
BEGIN
  DROP EVENT TRIGGER IF EXISTS jobsafety_check;
  IF jobsafety_check.catalog_mark() <> (SELECT mark FROM jobsafety_check.catalog) THEN RETURN false; END IF;
  changed := ARRAY(SELECT relation FROM jobsafety_check.tables WHERE mark <> jobsafety_check.mark(relation));
  IF EXISTS (SELECT FROM jobsafety_check.tables WHERE kind = 'm' AND relation = ANY (changed)) THEN RETURN false; END IF;
  IF changed <> '{}' THEN
    EXECUTE format('TRUNCATE %s CASCADE', array_to_string(changed, ', '));
    emptied := ARRAY(SELECT relation FROM jobsafety_check.tables WHERE copy IS NOT NULL AND jobsafety_check.mark(relation) = '0 ');
    CALL jobsafety_check.refill(emptied);
    UPDATE jobsafety_check.tables SET mark = jobsafety_check.mark(relation) WHERE relation = ANY (emptied);
    UPDATE jobsafety_check.catalog SET mark = jobsafety_check.catalog_mark();
  END IF;
  PERFORM setval(relation, value, called) FROM jobsafety_check.sequences;
  RETURN true;
END $$;

CREATE FUNCTION jobsafety_check.move_sequence(relation regclass, value numeric) RETURNS bigint LANGUAGE sql AS $$
  SELECT setval(relation, greatest(seqmin, least(value + 997::numeric * seqincrement, floor((value + seqmax) / 2)))::bigint)
  FROM pg_sequence WHERE seqrelid = relation
$$;

-- A job may create its own tables.
CREATE FUNCTION jobsafety_check.move_new_sequences() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  PERFORM jobsafety_check.move_sequence(objid, seqstart)
  FROM pg_event_trigger_ddl_commands() JOIN pg_sequence ON seqrelid = objid WHERE command_tag = 'CREATE SEQUENCE';
END $$;

CREATE PROCEDURE jobsafety_check.move_sequences() LANGUAGE plpgsql AS $$
BEGIN
  PERFORM jobsafety_check.move_sequence(relation, value) FROM jobsafety_check.sequences;
  CREATE EVENT TRIGGER jobsafety_check ON ddl_command_end EXECUTE FUNCTION jobsafety_check.move_new_sequences();
END $$;

-- The newest rows of each table, for a recording.
CREATE FUNCTION jobsafety_check.newest(most int) RETURNS TABLE (name text, content text) LANGUAGE plpgsql SET lock_timeout = '50ms' AS $$
DECLARE relation regclass;
BEGIN
  FOR relation IN SELECT r.relation FROM jobsafety_check.relations r WHERE r.kind = 'r' AND pg_relation_size(r.relation) > 0 LOOP
    RETURN QUERY EXECUTE format(
      'SELECT $1, left(row_to_json(t.*)::text, 2000) FROM (SELECT * FROM ONLY %s ORDER BY age(xmin), ctid LIMIT $2) t ORDER BY 2', relation)
    USING relation::text, most;
  END LOOP;
END $$;

CALL jobsafety_check.save();
