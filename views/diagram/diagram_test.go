package diagram

import (
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/a-h/templ"

	"github.com/jobsafety/jobsafety/domain/trace"
)

const markup = "</text><script>x</script>"

// sample has users' text wherever a trace can, and a held lock between a worker and the database.
func sample() Board {
	long := strings.Repeat("WIDE words ", 12) + strings.Repeat("m", 80) + markup
	run := trace.Trace{
		Title: "Run", Subtitle: long,
		Lanes: []trace.Lane{
			{ID: "a", Label: "payroll-pod1", Role: trace.Worker}, {ID: "b", Label: "payroll-pod2", Role: trace.Worker},
			{ID: "r", Label: markup, Role: trace.Coordination}, {ID: "p", Label: "PostgreSQL", Role: trace.Database},
		},
		Spans: []trace.Span{{ID: "lock", Lane: "r", Kind: trace.Holding, Label: markup}},
		Steps: []trace.Step{
			{Caption: long, Played: true, Messages: []trace.Message{{From: "a", To: "r", Text: "lock", Opens: []trace.SpanID{"lock"}}}},
			{
				Caption: "write", Played: true,
				Messages: []trace.Message{{From: "a", To: "p", Text: long, Violates: true}, {From: "a", To: "r", Text: "unlock", Closes: []trace.SpanID{"lock"}}},
				Facts:    []trace.Fact{{Name: markup, Value: markup}}, Details: []trace.Exchange{{Command: markup, Reply: markup}},
			},
		},
		Verdict: trace.Verdict{
			Result: trace.Violated, Summary: long, Figures: []trace.Figure{{Name: markup, Got: markup, Expected: markup}},
			Findings: []trace.Finding{{Rule: markup, Explanation: long, Step: 2, Steps: []int{1, 2}}},
		},
	}
	return Board{Sides: []Side{{Trace: run, ID: "one"}, {Trace: run, ID: "two", Suspect: true}}, Step: 2, Divergence: 2}
}

func render(t *testing.T, components ...templ.Component) *goquery.Document {
	var html strings.Builder
	if err := templ.Join(components...).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	document, err := goquery.NewDocumentFromReader(strings.NewReader(html.String()))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestRecordingsShareAPageAndKeepTextAsText(t *testing.T) {
	page := render(t, Recording("first", sample()), Recording("second", sample()), SVG(markup, sample()))
	if n := page.Find("script").Length(); n != 0 {
		t.Errorf("%d of the trace's texts became elements", n)
	}
	ids := map[string]bool{}
	for _, element := range page.Find("[id]").EachIter() {
		id := element.AttrOr("id", "")
		if ids[id] {
			t.Errorf("the id %q is there twice", id)
		}
		ids[id] = true
	}
	for _, link := range page.Find("a[href]").EachIter() {
		if target := link.AttrOr("href", ""); !ids[strings.TrimPrefix(target, "#")] {
			t.Errorf("%q leads nowhere on the page", target)
		}
	}
	if lanes := page.Find("#first-one .lanes").Text(); !strings.Contains(lanes, "payroll-pod1") || !strings.Contains(lanes, "payroll-pod2") {
		t.Errorf("the lanes read %q", lanes)
	}
	if crossed := page.Find("#first-one .violates"); crossed.Length() != 1 || !strings.Contains(crossed.Text(), "✕ WIDE") {
		t.Errorf("the cross is on %q", crossed.Text())
	}
}

func TestARunThatHasEndedKeepsShowingItsLastState(t *testing.T) {
	b := sample()
	b.Sides[1].Steps = append(b.Sides[1].Steps, trace.Step{Caption: "retry", Played: true})
	card := render(t, Recording("r", b)).Find("#r-step-3 .card").First()
	if !strings.Contains(card.Text(), "It ended at step 2") || card.Find(".facts").Length() != 1 {
		t.Errorf("the card reads %q", card.Text())
	}
}

func TestNoTextOfTheSVGOverlapsAnotherOrABarOrTheEdge(t *testing.T) {
	e := newSVGExport("Title", sample())
	type box struct {
		left, top, right, bottom int
		name                     string
	}
	var boxes []box
	for _, s := range e.shapes {
		if s.class == string(trace.Holding) {
			boxes = append(boxes, box{s.x1 - 4, s.y1, s.x1 + 4, s.y2, "a bar"})
		}
	}
	for _, text := range e.texts {
		width := textWidth(text.text)
		left := text.x - map[string]int{"middle": width / 2, "end": width}[text.anchor]
		b := box{left, text.y - 12, left + width, text.y + 2, text.text}
		if b.left < 0 || b.right > e.width || b.bottom > e.height {
			t.Errorf("%q is cut off", b.name)
		}
		for _, other := range boxes {
			if b.left < other.right && other.left < b.right && b.top < other.bottom && other.top < b.bottom {
				t.Errorf("%q overlaps %q", b.name, other.name)
			}
		}
		boxes = append(boxes, b)
	}
}
