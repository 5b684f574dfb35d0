package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/localserver"
)

type migrateCommand struct{}

func (migrateCommand) Run(ctx context.Context, p process) error {
	gate, err := p.gate()
	if err != nil {
		return err
	}
	url := p.DatabaseURL
	if url == "" {
		if !gate.LabOn() {
			return errors.New("profile prod needs --database-url")
		}
		// The directory that serve uses, and never a temporary one: the schema must outlast this command.
		fallback, err := localserver.DefaultDataDir()
		if err != nil && p.DataDir == "" {
			return err
		}
		servers, err := localserver.Start(ctx, localserver.Options{DataDir: cmp.Or(p.DataDir, fallback), Progress: p.stderr})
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
