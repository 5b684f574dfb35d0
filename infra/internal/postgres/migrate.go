package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jobsafety/jobsafety/migrations"
)

const (
	codeNewerSchema = "JS002" // raised by the script
	codeRaised      = "P0001" // by RAISE without a code
)

// A database's default limits are meant for its service's queries. A migration is bounded by its context.
const liftTimeouts = `SELECT set_config(name, '0', true) FROM pg_settings
 WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')`

// Migrate brings schema up to date in one transaction. Any number of processes may call it at once.
// It leaves a newer schema as it is, and returns ErrNewerSchema unless this program may use that.
func Migrate(ctx context.Context, pool *pgxpool.Pool, schema Schema) error {
	sets, steps := []migrations.Set{migrations.Engine}, migrations.Engine.Migrations()
	if schema == Lab {
		sets, steps = append(sets, migrations.Lab), migrations.All
	}
	script, err := migrations.Script(string(schema), sets, steps)
	if err == nil {
		err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, liftTimeouts); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, script)
			return err
		})
	}
	switch raised, _ := errors.AsType[*pgconn.PgError](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil: // a pool may turn that into a cancelled statement
		err = ctx.Err()
	case raised == nil:
	case raised.Code == codeNewerSchema:
		err = ErrNewerSchema
	case raised.Code == codeRaised:
		err = errors.New(raised.Message)
	}
	return fmt.Errorf("migrate schema %s: %w", schema, err)
}

// MigrationScript is the SQL that Migrate runs on the production schema, without
// the migrations up to from. Zero leaves none out.
func MigrationScript(from int) (string, error) {
	set := migrations.Engine
	if from != 0 && (from < set.Baseline() || from > set.Latest()) {
		return "", fmt.Errorf("there is no schema version %d; the versions are %d to %d, and 0 is an empty database", from, set.Baseline(), set.Latest())
	}
	steps := slices.DeleteFunc(set.Migrations(), func(m migrations.Migration) bool { return m.Version <= from })
	return migrations.Script(string(Production), []migrations.Set{set}, steps)
}
