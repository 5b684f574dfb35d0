package drill_test

import (
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"

	"github.com/jobsafety/jobsafety/domain/drill"
	view "github.com/jobsafety/jobsafety/views/drill"
)

func TestThePageKeepsAPersonInformed(t *testing.T) {
	t.Parallel()
	options := drill.Options{Seed: 4711}
	report := drill.Judge(options, drill.Evidence{})
	ended := drill.Status{Options: options, Phase: drill.Ended, Report: &report}
	running := drill.Status{
		Options: options, Phase: drill.Running, Workers: []drill.Worker{{Number: 1, State: drill.Working, Asked: drill.Freeze}},
		Log: []drill.Event{{Number: 99, Text: "Redis flushed."}}, ByHand: []drill.Event{{Number: 1, Text: "Worker 2, by hand: frozen"}},
	}
	for _, c := range []struct {
		status         drill.Status
		selector, says string
	}{
		{running, "#worker-1", "About to freeze it"},
		{running, "#drill-own", "Worker 2, by hand"},
		{ended, "#drill-verdict", "Its seed was 4711"},
		{ended, "#drill-form", "Last: 4711"},
	} {
		var html strings.Builder
		if err := view.DrillLive(c.status).Render(t.Context(), &html); err != nil {
			t.Fatal(err)
		}
		page, err := goquery.NewDocumentFromReader(strings.NewReader(html.String()))
		if err != nil {
			t.Fatal(err)
		}
		if text := page.Find(c.selector).Text(); !strings.Contains(text, c.says) {
			t.Errorf("%s says %q, and not %q", c.selector, text, c.says)
		}
	}
}
