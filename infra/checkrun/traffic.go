package checkrun

import (
	"context"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// pollsWithNewReplies is how often a worker must repeat a request to count as polling, if the reply changes each time.
const pollsWithNewReplies = 5

// traffic is what the proxies have seen of a worker. The worker's mutex guards it.
type traffic struct {
	requests []check.Request // the steps that have been answered
	answered int             // their number, also beyond the limit of the list
	pending  map[*proxy.Exchange]check.Request
	history  map[string]*history // by step name
	lastNew  int                 // the latest step whose name was new
	// unanswered has the PostgreSQL sessions that were cut off in the middle of a statement.
	unanswered []uint32
	// late has what was answered while the worker was stalled. It is recorded when the worker learns of it.
	late    []check.Event
	refused string

	firstSeen, lastSeen time.Time // of any request or reply
	firstStep, lastStep time.Time
	gap                 time.Duration

	stalled, dead bool
	watchPolls    bool
	// stop is why a proxy has stalled the worker, until that has been dealt with.
	stop stop
	// sprung is the step at which the trap fired, and sprungOn its PostgreSQL session.
	sprung   *check.Request
	sprungOn uint32
}

// history is what a worker has done with one step name.
type history struct {
	count     int
	last      int // its place among the answered steps
	lastReply string
}

// observer is a worker as its proxies see it.
type observer struct {
	ctx context.Context
	*worker
}

var servers = map[proxy.Protocol]check.Server{proxy.Postgres: check.Postgres, proxy.Redis: check.Redis, proxy.HTTP: check.Provider}

func (o observer) Arrived(e *proxy.Exchange) {
	commands := make([]check.Command, len(e.Commands))
	for i, c := range e.Commands {
		commands[i] = check.Command(c)
	}
	request, isStep := check.NewRequest(servers[e.Protocol], commands)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.see()
	if !isStep {
		return
	}
	h := o.history[request.ID.Name]
	if h == nil {
		if h = new(history); len(o.history) < check.MaxRequests {
			o.history[request.ID.Name] = h
		}
	}
	h.count++
	request.ID.Occurrence, request.Sessions = h.count, len(o.sessions())
	o.pending[e] = request
	if o.springs(hold, request, e) {
		o.stall(trapped)
	}
}

func (o observer) Answered(e *proxy.Exchange) proxy.Fate {
	event, fate := o.answer(e)
	if event != nil {
		o.rig.record(o.ctx, *event)
	}
	if event != nil && event.Kind == check.ReplyLost && o.trap.action == stopAfter {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.stall(trapped) // only now, so that the request is recorded before the kill
	}
	return fate
}

func (o observer) answer(e *proxy.Exchange) (*check.Event, proxy.Fate) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see()
	request, isStep := o.pending[e]
	delete(o.pending, e)
	if e.Protocol == proxy.Postgres && e.Reply.Missing && len(e.Commands) > 0 {
		o.unanswered = append(o.unanswered, e.Backend)
	}
	if !isStep || o.dead {
		return nil, proxy.Deliver
	}
	h := o.history[request.ID.Name]
	if h == nil {
		h = new(history)
	}
	if e.Protocol == proxy.Redis && strings.HasPrefix(e.Reply.Text, "NOSCRIPT") { // nothing ran, and the client will send the script
		h.count--
		return nil, proxy.Deliver
	}
	o.rig.noteStep()
	request.Reply, request.Failed = e.Reply.Text, e.Reply.Failed
	if e.Reply.Missing && request.Reply == "" {
		request.Reply = "no reply"
	}
	polling := o.count(request, h)

	event := check.Event{Kind: check.Sent, Worker: o.name, Request: request}
	switch {
	case o.springs(loseReply, request, e):
		event.Kind = check.ReplyLost
		return &event, proxy.Lose
	case o.springs(stopAfter, request, e):
		o.valve.Close()
		event.Kind = check.ReplyLost
	case o.stalled:
		o.late = append(o.late, event)
		return nil, proxy.Deliver
	case polling && o.watchPolls:
		o.late = append(o.late, event)
		o.stall(polled)
		return nil, proxy.Deliver
	}
	return &event, proxy.Deliver
}

// count adds an answered step. It reports whether the worker is polling: it has sent the step
// more often than a clean run does, and nothing new since the time before.
func (w *worker) count(request check.Request, h *history) (polling bool) {
	if w.answered++; len(w.requests) < check.MaxRequests {
		w.requests = append(w.requests, request)
	}
	if w.lastStep = time.Now(); w.answered == 1 {
		w.firstStep = w.lastStep
	}
	if h.last == 0 {
		w.lastNew = w.answered
	} else if extra := h.count - w.rig.pace.Counts[request.ID.Name]; extra > 0 && w.lastNew <= h.last {
		polling = request.Reply == h.lastReply || extra >= pollsWithNewReplies
	}
	h.last, h.lastReply = w.answered, request.Reply
	return polling
}

func (o observer) Refused(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.refused = err.Error()
}

func (t *traffic) see() {
	now := time.Now()
	if t.firstSeen.IsZero() {
		t.firstSeen, t.lastSeen = now, now
	}
	t.gap, t.lastSeen = max(t.gap, now.Sub(t.lastSeen)), now
}

// springs fires the trap if it is of this kind and for this step. A client that reconnects and sends the step again gets through.
func (w *worker) springs(kind action, request check.Request, e *proxy.Exchange) bool {
	if w.sprung != nil || w.trap != (trap{request.ID, kind}) {
		return false
	}
	w.sprung, w.sprungOn = &request, e.Backend
	return true
}

// stall ends the worker's turn from within a proxy.
func (w *worker) stall(why stop) {
	w.valve.Close()
	w.stalled = true
	if w.stop != trapped {
		w.stop = why
	}
	select {
	case w.stopped <- struct{}{}:
	default:
	}
}
