package handlers_test

import (
	"encoding/xml"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

func TestJSONDownloadIsTheRunOnThePage(t *testing.T) {
	v := start(t, gateOpen).visitor()
	download := func(page, file string) reply {
		return v.get(v.get(page).attribute(`a[download][href*="run.json"]`, "href")).expect(http.StatusOK).
			expectHeader("Content-Disposition", `attachment; filename="`+file+`"`)
	}
	diff := decode[diffReport](download(step(9)+"&firstToken=500", "lease-overrun-both-step-9.json"))
	expectEqual(t, "SAFE, UNSAFE and the divergence", []int64{diff.Safe.FinalSummary, diff.Unsafe.FinalSummary, int64(diff.DivergesAt)}, []int64{501, 500, 8})

	unsafe := download(step(9)+"&view=unsafe", "lease-overrun-unsafe-step-9.json")
	expectEqual(t, "the download and the API", unsafe.body, v.post(unsafeRun("LEASE_OVERRUN")).body)

	partway := decode[report](download("/flow/LEASE_OVERRUN?step=2", "lease-overrun-safe-step-2.json"))
	if partway.Mode != "SAFE" || len(partway.Timeline) != 2 {
		t.Errorf("after two SAFE steps the download is %+v", partway)
	}
}

func TestSVGDownloadStandsAlone(t *testing.T) {
	v := start(t, gateOpen).visitor()
	pages := []string{overrun, step(4) + "&view=unsafe", "/flow/LEASE_OVERRUN?step=9"}
	for _, scenario := range must(scenario.BuiltIn())(t) {
		pages = append(pages, "/unsafe/flow/"+scenario.Name+"?step="+strconv.Itoa(len(scenario.Moves)))
	}
	for _, page := range pages {
		file := v.get(v.get(page).attribute(`a[download][href*="diagram.svg"]`, "href")).
			expect(http.StatusOK, "SAFE: ").expectHeader("Content-Type", "image/svg+xml")
		var root struct {
			XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
			Title   string   `xml:"title"`
			Style   string   `xml:"style"`
		}
		if err := xml.Unmarshal([]byte(file.body), &root); err != nil {
			t.Errorf("%s is not well-formed SVG: %v", file.request, err)
		}
		if root.Title == "" || root.Style == "" || strings.Contains(file.body, "var(--") || strings.Contains(root.Style, ": ;") {
			t.Errorf("%s lacks its title, or depends on the page's styles", file.request)
		}
	}
}
