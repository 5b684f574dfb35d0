package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/engine"
)

// ran is an execution from one second to another. An end of 0 is none.
func ran(token, start, end int64, state engine.State) console.Execution {
	e := console.Execution{ID: token, Owner: fmt.Sprint(token), Token: token, State: state, StartedAt: time.Unix(start, 0), Claimed: start != end}
	if end != 0 {
		e.FinishedAt = new(time.Unix(end, 0))
	}
	return e
}

func before(e, next console.Execution) console.Execution {
	e.NextOwner, e.NextToken, e.NextAt = next.Owner, next.Token, &next.StartedAt
	return e
}

func TestTimelinePlacesClaimsInOrder(t *testing.T) {
	successor := ran(9, 30, 40, engine.Committed)
	for name, c := range map[string]struct {
		executions []console.Execution
		want       string // for each span: token, start-lost-end, whom it took over from, lines across it
	}{
		"a takeover": {
			[]console.Execution{successor, before(ran(1, 10, 50, engine.Rejected), successor)}, "9:1-2-2<1[] 1:0-1-3<0[] "},
		"a retry after a failure is none": {
			[]console.Execution{successor, before(ran(1, 10, 20, engine.Failed), successor)}, "9:2-3-3<0[] 1:0-1-1<0[] "},
		"a claim that waited for a commit is none": {
			[]console.Execution{successor, before(ran(1, 10, 35, engine.Committed), successor)}, "9:2-3-3<0[] 1:0-1-1<0[] "},
		"a refused claim lies between": {
			[]console.Execution{successor, ran(2, 20, 20, engine.Rejected), before(ran(1, 10, 0, console.NeverFinished), successor)},
			"9:2-3-3<1[] 2:1-1-1<0[2] 1:0-2-4<0[] "},
		"the successor is on another page": {
			[]console.Execution{before(ran(1, 10, 50, engine.Rejected), successor)}, "1:0-1-2<0[] "},
	} {
		var got strings.Builder
		for _, s := range console.NewTimeline(c.executions).Spans {
			fmt.Fprintf(&got, "%d:%d-%d-%d<%d%v ", s.Token, s.Start, s.Lost, s.End, s.TookFrom, s.Crossing)
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, &got, c.want)
		}
	}
}
