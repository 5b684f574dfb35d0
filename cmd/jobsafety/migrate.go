package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

type migrateCommand struct {
	Print bool `env:"-" help:"Print the SQL, for psql, goose or Flyway, and connect to nothing."`
	From  int  `env:"-" placeholder:"N" help:"With --print, leave out what a database at schema version N has."`
}

func (c migrateCommand) Run(ctx context.Context, p process) error {
	gate, err := p.gate()
	if err != nil {
		return err
	}
	url := p.DatabaseURL
	switch {
	case c.Print:
		return c.print(p)
	case c.From != 0:
		return errors.New("--from needs --print; migrate finds the database's version by itself")
	case url != "":
	case !gate.LabOn():
		return errors.New("profile prod needs --database-url")
	case p.DataDir == "": // with a default, a misspelt or empty variable would pass for a migrated database
		return errors.New("say which database to migrate: --database-url (or JOBSAFETY_DATABASE_URL) for yours, or --data-dir for a private one")
	default:
		servers, err := localserver.Start(ctx, localserver.Options{DataDir: p.DataDir, Progress: p.stderr})
		if errors.Is(err, localserver.ErrDataDirInUse) { // the usual advice, another directory, would migrate another database
			return fmt.Errorf("%w; stop it, migrate, and start it again", localserver.ErrDataDirInUse)
		}
		if err != nil {
			return err
		}
		defer p.stopServers(servers)
		url = servers.DatabaseURL
	}
	if err := backend.MigrateProduction(ctx, url); err != nil {
		return err
	}
	fmt.Fprintln(p.stdout, "The schema jobsafety is up to date.")
	return nil
}

func (c migrateCommand) print(p process) error {
	script, err := backend.MigrationScript(c.From)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	_, err = fmt.Fprint(p.stdout, script)
	return err
}
