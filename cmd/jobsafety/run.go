package main

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views/terminal"
)

type runCommand struct {
	scenarioArgs

	Mode    string `default:"safe" placeholder:"safe|unsafe" help:"Unsafe removes the scenario's safeguard, and needs the gate open."`
	Verbose bool   `help:"Also print each step's comparisons, traffic and changes."`
}

func (c runCommand) Run(ctx context.Context, p process) error {
	mode, err := lab.Choose("mode", c.Mode, []lab.Mode{lab.Safe, lab.Unsafe})
	if err != nil {
		return err
	}
	spec, gate, err := c.spec(p, mode)
	if err != nil {
		return err
	}
	stack, err := p.start(ctx, gate, false)
	if err != nil {
		return err
	}
	defer stack.close()

	run, err := stack.stepper.Run(ctx, spec)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(p.stdout, run.Report())
	} else {
		err = terminal.Run(p.stdout, run, c.Verbose)
	}
	return outcome(run, err)
}

// outcome turns a verdict into the exit status, unless the result could not be printed.
func outcome(run lab.Run, printing error) error {
	if printing == nil && run.Judge().Verdict == invariant.Violated {
		return errViolated
	}
	return printing
}
