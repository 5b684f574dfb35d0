package naive

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// retryAsNewRun believes COMMIT's error, and starts each attempt as a run of its own.
func retryAsNewRun(p *Ports) {
	p.Store = neverAsks{p.Store, p.differs}
	if p.Retrying {
		p.Request.Key += "-" + p.Nonce()
		p.differs()
	}
}

type neverAsks struct {
	Store
	differs func()
}

// Settle assumes that a commit which returned an error did not happen.
func (s neverAsks) Settle(context.Context, engine.Execution) (engine.Settlement, error) {
	s.differs()
	return engine.Settlement{}, nil
}
