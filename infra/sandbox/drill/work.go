package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/fenced"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/leaseonly"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/load"
	"github.com/jobsafety/jobsafety/infra/sandbox/drill/internal/wire"
)

// workerCommand is the only argument with which a drill starts this program again.
const workerCommand = "drill-worker"

// WorkIfAsked returns at once, unless a drill has started this process. Then it works
// until that drill hangs up, and exits. A program that has a [Runner] calls it first of all.
func WorkIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != workerCommand {
		return
	}
	if err := work(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "jobsafety:", err)
		os.Exit(2)
	}
	os.Exit(0)
}

func work(stdin io.Reader, stdout io.Writer) error {
	logging.Disable() // failed dials are the point
	ctx, orders := context.Background(), json.NewDecoder(stdin)
	var setup wire.Setup
	if err := orders.Decode(&setup); err != nil {
		return fmt.Errorf("%s is for the drill to start; run jobsafety drill: %w", workerCommand, err)
	}
	worker, err := load.Connect(ctx, setup, stdout)
	if err != nil {
		return err
	}
	start := fenced.Start
	if setup.LeaseOnly {
		start = leaseonly.Start
	}
	if err := start(ctx, worker); err != nil {
		return err
	}
	worker.Obey(orders)
	return nil
}
