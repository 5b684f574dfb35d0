package jobs_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// ledger is a provider that notes each call, and applies what answer lets it.
type ledger struct {
	promises jobs.Guarantees

	mu      sync.Mutex
	answer  func(body string) (jobs.Reply, error) // nil applies everything
	ids     []string
	applied []string
}

func (l *ledger) Guarantees() jobs.Guarantees { return l.promises }

func (l *ledger) Send(_ context.Context, id string, body []byte) (reply jobs.Reply, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids, reply = append(l.ids, id), jobs.Reply{Answer: jobs.Applied}
	if l.answer != nil {
		reply, err = l.answer(string(body))
	}
	if reply.Answer == jobs.Applied {
		l.applied = append(l.applied, string(body))
	}
	return reply, err
}

func (*ledger) LookUp(context.Context, string) (jobs.Reply, error) {
	return jobs.Reply{Answer: jobs.NotApplied}, nil
}

func (l *ledger) answerWith(answer func(body string) (jobs.Reply, error)) *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answer = answer
	return l
}

func (l *ledger) calls() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.ids)
}

// bodies lists what was applied, in order.
func (l *ledger) bodies() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.applied, ",")
}

func always(answer jobs.Answer, text string) func(string) (jobs.Reply, error) {
	return func(string) (jobs.Reply, error) { return jobs.Reply{Answer: answer, Text: text}, nil }
}

func loseReply(string) (jobs.Reply, error) { return jobs.Reply{}, errBroken }

// paying is a service with one provider, and with jobs that do nothing.
func paying(provider jobs.Provider, names ...string) jobs.Config {
	config := jobs.Config{Providers: map[string]jobs.Provider{et.Provider: provider}}
	for _, name := range names {
		config.Jobs = append(config.Jobs, jobs.Job{Name: name, Resource: name, Work: func(context.Context, *jobs.Run) error { return nil }})
	}
	return config
}

// charge is an effect whose body is its key.
func charge(key string) jobs.Effect {
	return jobs.Effect{Provider: et.Provider, Key: key, Body: []byte(key)}
}

func charges(count int) (list []jobs.Effect) {
	for i := range count {
		list = append(list, charge(strconv.Itoa(i)))
	}
	return list
}

// queue enqueues an effect for each key, as a web request of that configuration would.
func (w world) queue(config jobs.Config, keys ...string) {
	w.t.Helper()
	queue := w.client(config).Queue(w.pool)
	for _, key := range keys {
		et.Must(w.t, queue.Enqueue(w.t.Context(), charge(key)))
	}
}

// awaitPolls gives the replicas the time of a heartbeat to do to an effect what they should not.
func (w world) awaitPolls() {
	w.t.Helper()
	const beats = `SELECT min(beats) FROM jobsafety.replicas WHERE namespace = $1 AND gone IS NULL`
	now := et.Value[int](w.World, beats)
	eventually(w.t, "two heartbeats", func() bool { return et.Value[int](w.World, beats) >= now+2 })
}

const states = `SELECT state || ' x' || count(*) FROM jobsafety.effects WHERE namespace = $1 GROUP BY state ORDER BY state`
