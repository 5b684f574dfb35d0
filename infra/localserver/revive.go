package localserver

import (
	"context"
	"io"
	"time"
)

// A server that has died is noticed within revivePoll. One that will not start is tried again after revivePause.
const (
	revivePoll  = 500 * time.Millisecond
	revivePause = 10 * time.Second
)

// KeepAlive restarts a private server that has died, since nobody else can, until ctx ends.
func (s *Servers) KeepAlive(ctx context.Context, log io.Writer) {
	report := progress{log}
	for wait := revivePoll; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = revivePoll
		for _, p := range []*Process{s.Postgres, s.Redis} {
			if p == nil || p.PID() != 0 {
				continue
			}
			report.printf("The private %s has ended; starting it again", p.product.name)
			if err := p.Start(ctx); err != nil && ctx.Err() == nil {
				report.printf("%v", err)
				wait = revivePause
			}
		}
	}
}
