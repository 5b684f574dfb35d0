package main

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/invariant"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/views/terminal"
)

type runCommand struct {
	scenarioArgs

	Mode    string `default:"safe" placeholder:"safe|unsafe" help:"Unsafe removes the scenario's safeguard, and needs the gate open."`
	Verbose bool   `help:"Also print each step's comparisons, traffic and changes."`
}

func (c runCommand) Run(ctx context.Context, p process) error {
	mode, err := input.Choose("mode", c.Mode, []gate.Mode{gate.Safe, gate.Unsafe})
	if err != nil {
		return err
	}
	spec, allowed, err := c.spec(p, mode)
	if err != nil {
		return err
	}
	stack, err := p.start(ctx, allowed, false)
	if err != nil {
		return err
	}
	defer stack.close()

	run, err := stack.stepper.Run(ctx, spec)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(p.stdout, narrate.ReportOf(run))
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
