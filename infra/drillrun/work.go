package drillrun

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"

	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/infra/drillrun/internal/fenced"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/leaseonly"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/load"
	"github.com/jobsafety/jobsafety/infra/drillrun/internal/wire"
	"github.com/jobsafety/jobsafety/infra/harness/process"
)

// workerCommand, and the socket that has its orders, are the arguments with which a drill starts this program again.
const workerCommand = "drill-worker"

// WorkIfAsked returns at once, unless a drill has started this process as a worker or as a worker's supervisor.
// Then it works until that drill hangs up, and exits. A program that has a [Runner] calls it first of all.
func WorkIfAsked() {
	process.SuperviseIfAsked()
	if len(os.Args) != 3 || os.Args[1] != workerCommand {
		return
	}
	if err := work(os.Args[2]); err != nil {
		fmt.Fprintf(os.Stderr, "jobsafety: %s is for jobsafety drill to start: %v\n", workerCommand, err)
		os.Exit(2)
	}
	os.Exit(0)
}

func work(socket string) error {
	logging.Disable() // failed dials are the point
	ctx := context.Background()
	drill, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	orders, first := json.NewDecoder(drill), wire.Order{Setup: new(wire.Setup)}
	if err := orders.Decode(&first); err != nil {
		return err
	}
	worker, err := load.Connect(ctx, *first.Setup, drill)
	if err != nil {
		return err
	}
	start := fenced.Start
	if worker.LeaseOnly {
		start = leaseonly.Start
	}
	if err := start(ctx, worker); err != nil {
		return err
	}
	worker.Obey(orders)
	return nil
}
