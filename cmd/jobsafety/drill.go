package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/infra/drillrun"
	"github.com/jobsafety/jobsafety/views/terminal"
)

type drillCommand struct {
	Workers  string `placeholder:"N" help:"Worker processes, from 2 to 12 (default 6)."`
	Duration string `placeholder:"D" help:"How long to inflict faults, from 1s to 15m (default 20s)."`
	Seed     string `placeholder:"N" help:"Decides the faults and their order. Without it, one is drawn."`
	Mode     string `placeholder:"safe|unsafe" help:"Unsafe runs the same load under a leader lease alone, and needs the gate open."`
	JSON     bool   `help:"Print JSON."`
}

func (c drillCommand) Run(ctx context.Context, p process) error {
	options, optionsErr := drill.Request{Mode: c.Mode, Workers: c.Workers, Duration: c.Duration, Seed: c.Seed}.Parse()
	gate, gateErr := p.gate()
	if err := errors.Join(optionsErr, gateErr); err != nil {
		return err
	}
	if err := gate.Admit(options.Mode); err != nil {
		return err
	}
	if p.DatabaseURL != "" || p.RedisURL != "" || p.DataDir != "" {
		fmt.Fprintln(p.stderr, "The drill crashes its servers, so it starts its own. It ignores --database-url, --redis-url and --data-dir.")
	}
	fmt.Fprintf(p.stderr, "Drilling %d %s workers for %s, with seed %d\n", options.Workers, options.Mode, drill.DurationText(options.Duration), options.Seed)

	runner := drillrun.NewRunner(gate, p.stderr)
	defer runner.Close()
	if err := runner.Start(options); err != nil {
		return err
	}
	status := followDrill(ctx, p, runner)
	if status.Err != nil {
		return status.Err
	}
	return c.conclude(ctx, p, *status.Report)
}

// followDrill reports progress until the drill ends. After Ctrl-C, what has happened is still worth judging.
func followDrill(ctx context.Context, p process, runner *drillrun.Runner) drill.Status {
	for interrupted := ctx.Done(); ; {
		select {
		case <-runner.Done():
			return runner.Status()
		case <-interrupted:
			interrupted = nil
			runner.Stop()
			fmt.Fprintln(p.stderr, "Stopping. Ctrl-C again ends the drill without a verdict.")
		case <-time.After(progressEvery):
			fmt.Fprintln(p.stderr, terminal.DrillProgress(runner.Status()))
		}
	}
}

func (c drillCommand) conclude(ctx context.Context, p process, report drill.Report) (err error) {
	if c.JSON {
		err = printJSON(p.stdout, report)
	} else {
		err = terminal.Drill(p.stdout, report)
	}
	switch {
	case err != nil:
		return err
	case report.Verdict == invariant.Violated:
		return errViolated
	case report.Verdict == drill.Inconclusive:
		return fmt.Errorf("the drill is inconclusive. %s", report.Doubts[0])
	}
	return ctx.Err() // a script must not take half a drill for a whole one
}
