// Command jobsafety serves the Leader Job Safety Lab and runs its scenarios in a terminal.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/infra/drillrun"
	workers "github.com/jobsafety/jobsafety/infra/harness/process"
)

// Exit statuses.
const (
	exitDone     = 0
	exitViolated = 1
	exitFailed   = 2
)

// errViolated is not a failure of the command: the result has been printed, and it is bad.
var errViolated = errors.New("an invariant was violated")

type commandLine struct {
	settings

	Serve   serveCommand   `cmd:"" help:"Serve the dashboard."`
	Run     runCommand     `cmd:"" help:"Run one scenario."`
	Diff    diffCommand    `cmd:"" help:"Run one scenario in both modes, side by side."`
	Explore exploreCommand `cmd:"" help:"Play every interleaving of a scenario, within bounds."`
	Check   checkCommand   `cmd:"" help:"Run your own job, in any language, under faults, and say whether it is safe."`
	Drill   drillCommand   `cmd:"" help:"Freeze, kill and cut off real worker processes, and judge what they stored."`
	Migrate migrateCommand `cmd:"" help:"Apply the production schema."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// process is what a command gets from its surroundings. Results go to stdout, all else to stderr.
type process struct {
	*settings
	stdout, stderr io.Writer
	log            *slog.Logger
}

func main() {
	drillrun.WorkIfAsked()
	workers.SuperviseIfAsked()
	logging.Disable() // go-redis would print each failed dial; the dashboard reports an outage itself
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	dropEmptyVariables()
	var line commandLine
	helped := false
	parser := kong.Must(&line, kong.Name("jobsafety"), kong.DefaultEnvars("JOBSAFETY"),
		kong.Description("Shows, on live Redis and PostgreSQL, why leader election does not make a scheduled job safe."),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.BindTo(ctx, (*context.Context)(nil)))

	command, err := parser.Parse(withAliases(args))
	if helped {
		return exitDone
	}
	if err != nil {
		fmt.Fprintf(stderr, "jobsafety: %s\nRun jobsafety --help for the commands and their flags.\n", withoutSecrets(usageError(err).Error(), args))
		return exitFailed
	}

	err = command.Run(process{&line.settings, stdout, stderr, slog.New(slog.NewTextHandler(stderr, nil))})
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errViolated):
		return exitViolated
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "jobsafety: interrupted")
	default:
		fmt.Fprintln(stderr, "jobsafety:", withoutSecrets(err.Error(), args))
	}
	return exitFailed
}

// withAliases takes the spellings that other tools have taught people.
func withAliases(args []string) []string {
	switch {
	case len(args) > 0 && args[0] == "help":
		return append(slices.Clone(args[1:]), "--help")
	case len(args) == 1 && args[0] == "--version":
		return []string{"version"}
	}
	return args
}
