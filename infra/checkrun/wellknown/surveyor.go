package wellknown

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/infra/checkrun"
)

// retryAfter is how long a failure stands before asking again resumes the survey.
const retryAfter = 10 * time.Second

// Surveyor is a [check.Surveyor]. It checks each design once, on servers that it starts for the purpose.
type Surveyor struct {
	gate    gate.Gate
	designs []Design
	servers checkrun.Options
	ctx     context.Context
	stop    context.CancelFunc
	working sync.WaitGroup

	mu     sync.Mutex
	survey check.Survey
	failed time.Time
}

// NewSurveyor starts nothing. The caller must Close it.
func NewSurveyor(allowed gate.Gate, designs []Design, servers checkrun.Options) *Surveyor {
	s := &Surveyor{gate: allowed, designs: designs, servers: servers}
	s.ctx, s.stop = context.WithCancel(context.Background())
	for _, d := range designs {
		s.survey.Designs = append(s.survey.Designs, check.DesignResult{Design: d.Design})
	}
	return s
}

// Survey returns at once with what is known, and sees to it that the rest is being worked out.
func (s *Surveyor) Survey() (check.Survey, error) {
	if err := s.gate.Admit(gate.Unsafe); err != nil {
		return check.Survey{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := slices.IndexFunc(s.survey.Designs, func(d check.DesignResult) bool { return d.Report == nil })
	if next >= 0 && !s.survey.Running && time.Since(s.failed) > retryAfter && s.ctx.Err() == nil {
		s.survey.Running, s.survey.Err = true, nil
		s.working.Go(func() {
			err := s.checkFrom(next)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.survey.Running, s.survey.Err, s.failed = false, err, time.Now()
		})
	}
	survey := s.survey
	survey.Designs = slices.Clone(survey.Designs)
	return survey, nil
}

func (s *Surveyor) checkFrom(first int) error {
	servers, err := checkrun.Start(s.ctx, s.servers)
	if err != nil {
		return err
	}
	defer servers.Close()
	for i := first; i < len(s.designs); i++ {
		set := func(progress *check.Progress, report *check.Report) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.survey.Designs[i].Progress, s.survey.Designs[i].Report = progress, report
		}
		report, err := servers.Check(s.ctx, s.designs[i].Job(), check.Options{EveryCase: true, Progress: func(p check.Progress) { set(&p, nil) }})
		if err != nil || s.ctx.Err() != nil {
			set(nil, nil)
			return err
		}
		set(nil, &report)
	}
	return nil
}

// Close stops the survey and its servers.
func (s *Surveyor) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.working.Wait()
}
