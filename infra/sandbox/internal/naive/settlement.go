package naive

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// retryAsNewRun believes COMMIT's error, and starts each attempt as a run of its own.
func retryAsNewRun(p *Ports) {
	p.Store = neverAsks{p.Store}
	if p.Retrying {
		p.Request.Key += "-" + p.Nonce()
	}
}

type neverAsks struct{ Store }

// Settle assumes that a commit which returned an error did not happen.
func (neverAsks) Settle(context.Context, engine.Execution) (engine.Settlement, error) {
	return engine.Settlement{}, nil
}
