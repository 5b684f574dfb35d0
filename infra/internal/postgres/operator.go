package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// DefaultNamespace is the namespace of a service that names none.
const DefaultNamespace = "default"

// ErrStale means that nothing was changed, because the subject is not as the
// operator saw it, or is in a state that does not allow the change.
var ErrStale = errors.New("it has changed, or its state does not allow this; look again")

// Operator makes a person's changes to jobs and effects. Give it a transaction,
// and write the audit log in the same one.
type Operator struct {
	store *Store
	db    Execer
}

// Operator makes its changes through db.
func (s *Store) Operator(db Execer) Operator { return Operator{s, s.execer(db)} }

func (o Operator) change(ctx context.Context, sql string, args pgx.NamedArgs) error {
	args["namespace"] = o.store.Namespace
	tag, err := o.db.Exec(ctx, o.store.sql(sql), args)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrStale
	}
	return err
}
