-- Who may write. Every commit rereads these two tables.

CREATE TABLE namespaces (
    namespace         text PRIMARY KEY,
    epoch             bigint  NOT NULL DEFAULT 1,
    home_region       text    NOT NULL DEFAULT '',
    region_epoch      bigint  NOT NULL DEFAULT 1,
    min_writer        integer NOT NULL DEFAULT 1,
    checkpoint_schema integer NOT NULL DEFAULT 1,
    CONSTRAINT min_writer_within_checkpoint_schema CHECK (min_writer <= checkpoint_schema)
);

CREATE TABLE tenants (
    namespace text    NOT NULL,
    tenant    text    NOT NULL,
    active    boolean NOT NULL DEFAULT true,
    revision  bigint  NOT NULL DEFAULT 1,
    PRIMARY KEY (namespace, tenant)
);

-- A commit holds this lock shared from before its recheck until it ends, so no
-- change of authority can land in between, whoever makes it and however.
CREATE FUNCTION lock_authority() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(TG_TABLE_SCHEMA || '.' || coalesce(OLD.namespace, NEW.namespace), 0));
    RETURN coalesce(NEW, OLD);
END $$;

CREATE TRIGGER lock_authority BEFORE INSERT OR UPDATE OR DELETE ON namespaces
    FOR EACH ROW EXECUTE FUNCTION lock_authority();
CREATE TRIGGER lock_authority BEFORE INSERT OR UPDATE OR DELETE ON tenants
    FOR EACH ROW EXECUTE FUNCTION lock_authority();

-- A marker that went down would give a refused worker its authority back.
CREATE FUNCTION refuse_rewind() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'epochs, revisions and rollout markers never go down';
END $$;

CREATE TRIGGER refuse_rewind BEFORE UPDATE ON namespaces FOR EACH ROW
    WHEN (NEW.epoch < OLD.epoch OR NEW.region_epoch < OLD.region_epoch
        OR NEW.min_writer < OLD.min_writer OR NEW.checkpoint_schema < OLD.checkpoint_schema)
    EXECUTE FUNCTION refuse_rewind();
CREATE TRIGGER refuse_rewind BEFORE UPDATE ON tenants FOR EACH ROW
    WHEN (NEW.revision < OLD.revision)
    EXECUTE FUNCTION refuse_rewind();
