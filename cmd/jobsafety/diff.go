package main

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/views/terminal"
)

type diffCommand struct{ scenarioArgs }

func (c diffCommand) Run(ctx context.Context, p process) error {
	spec, allowed, err := c.spec(p, gate.Unsafe)
	if err != nil {
		return err
	}
	stack, err := p.start(ctx, allowed, false)
	if err != nil {
		return err
	}
	defer stack.close()

	diff, err := stack.stepper.Diff(ctx, spec)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(p.stdout, diff.Report())
	} else {
		err = terminal.Diff(p.stdout, diff)
	}
	return outcome(diff.Safe, err) // UNSAFE is meant to fail
}
