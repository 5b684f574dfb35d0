package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/views/terminal"
)

// progressEvery separates the lines that say how far a search has come.
const progressEvery = 2 * time.Second

type exploreCommand struct {
	scenarioArgs

	Without  []string `placeholder:"SAFEGUARD" help:"Leave these safeguards out. It needs the gate open."`
	Workers  string   `placeholder:"N" help:"Only the first N workers take part."`
	Faults   string   `placeholder:"N" help:"At most N of the script's faults in one schedule."`
	Switches string   `placeholder:"N|any" help:"At most N switches away from an actor that could go on."`
	Seconds  string   `placeholder:"N" help:"Stop, incomplete, after N seconds. All four bounds default to the scenario's."`
	Save     string   `placeholder:"FILE" help:"Write the shortest counterexample to this new file, as a scenario."`
}

func (c exploreCommand) Run(ctx context.Context, p process) error {
	spec, bounds, allowed, err := c.search(p)
	if err != nil {
		return err
	}
	stack, err := p.start(ctx, allowed, false)
	if err != nil {
		return err
	}
	defer stack.close()

	found, err := follow(ctx, p, stack.explorer, spec, bounds)
	if err != nil {
		return err
	}
	// After Ctrl-C, what was found is still worth printing.
	if err := errors.Join(c.print(context.WithoutCancel(ctx), p, stack.stepper, found), c.save(p, found)); err != nil {
		return err
	}
	switch {
	case found.Violating > 0:
		return errViolated
	case !found.Complete:
		return errors.New("the search is incomplete, so it does not show that the scenario is safe")
	}
	return nil
}

// search checks everything that can be checked before a server is started.
func (c exploreCommand) search(p process) (spec scenario.Spec, bounds scenario.Bounds, allowed gate.Gate, err error) {
	without, err := scenario.ParseSafeguards(c.Without...)
	if err != nil {
		return spec, bounds, allowed, err
	}
	if spec, allowed, err = c.spec(p, scenario.Spec{Without: without}.Mode()); err != nil {
		return spec, bounds, allowed, err
	}
	spec.Without, bounds = without, spec.Scenario.Bounds
	for name, text := range map[string]string{"workers": c.Workers, "faults": c.Faults, "switches": c.Switches, "seconds": c.Seconds} {
		if bounds, err = bounds.With(name, text); err != nil {
			return spec, bounds, allowed, fmt.Errorf("--%w", err)
		}
	}
	if _, err := os.Stat(c.Save); err == nil {
		return spec, bounds, allowed, fmt.Errorf("--save: %q exists, and is not overwritten; choose another name", c.Save)
	}
	if folder, err := os.Stat(filepath.Dir(c.Save)); err != nil || !folder.IsDir() {
		return spec, bounds, allowed, fmt.Errorf("--save: there is no folder %q", filepath.Dir(c.Save))
	}
	return spec, bounds, allowed, nil
}

// follow reports progress until the search ends, and cancels it if ctx does first.
func follow(ctx context.Context, p process, explorer *explore.Explorer, spec scenario.Spec, bounds scenario.Bounds) (explore.Exploration, error) {
	ended, err := explorer.Start(ctx, spec, bounds)
	if err != nil {
		return explore.Exploration{}, err
	}
	defer context.AfterFunc(ctx, func() { explorer.Cancel(spec) })()
	for {
		select {
		case <-ended:
			found, _ := explorer.Latest(spec)
			return found, found.Err
		case <-time.After(progressEvery):
			found, _ := explorer.Latest(spec)
			fmt.Fprintf(p.stderr, "%d schedules so far, %d violating\n", found.Schedules, found.Violating)
		}
	}
}

func (c exploreCommand) print(ctx context.Context, p process, stepper *stepper.Stepper, found explore.Exploration) error {
	if c.JSON {
		return printJSON(p.stdout, found.Report())
	}
	if err := terminal.Exploration(p.stdout, found); err != nil || found.Counterexample == nil {
		return err
	}
	run, err := stepper.Run(ctx, found.Counterexample.Spec)
	if err != nil {
		return err
	}
	return terminal.Steps(p.stdout, run)
}

func (c exploreCommand) save(p process, found explore.Exploration) error {
	if c.Save == "" {
		return nil
	}
	if found.Counterexample == nil {
		fmt.Fprintln(p.stderr, "There is no counterexample to save.")
		return nil
	}
	return os.WriteFile(c.Save, []byte(found.Counterexample.Spec.AsScenario().Format()), 0o666) //nolint:gosec // no secret, and the umask applies
}
