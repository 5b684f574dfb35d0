package handlers_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
)

var sectionPaths = []string{"/", "/problem", "/design", "/architecture", "/flow", "/source", "/run", "/boundaries", "/check", "/glossary"}

// The crawls differ in which links a page may offer, so a link to a shut door fails one of them.
func TestEveryInternalLinkWorks(t *testing.T) {
	for name, s := range map[string]settings{
		"gate open":   gateOpen,
		"gate closed": {},
		"viewer":      {profile: "lab-unsafe", unsafeEnabled: true, accounts: true},
		"prod":        {profile: "prod", accounts: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := crawler{visitor: start(t, s).visitor().as(viewer), ids: map[string]map[string]bool{}, thorough: s == gateOpen}
			c.follow("the start", &url.URL{Path: "/"})
			for _, path := range sectionPaths {
				if c.ids[path] == nil {
					t.Errorf("no link leads to %s", path)
				}
			}
			t.Logf("%d addresses", len(c.ids))
		})
	}
}

type crawler struct {
	visitor
	ids      map[string]map[string]bool // of each address fetched
	thorough bool                       // also steps every scenario, and not only one
}

func (c crawler) follow(from string, link *url.URL) {
	address := link.RequestURI()
	if c.ids[address] == nil {
		c.ids[address] = map[string]bool{}
		c.fetch(from, link)
	}
	if link.Fragment != "" && !c.ids[address][link.Fragment] {
		c.t.Errorf("%s links to %s, which has no such id", from, link)
	}
}

func (c crawler) fetch(from string, link *url.URL) {
	address := link.RequestURI()
	page := c.get(address)
	switch {
	case page.status == http.StatusSeeOther, page.status == http.StatusFound:
		c.follow(address, must(link.Parse(page.header.Get("Location")))(c.t))
		return
	case page.status != http.StatusOK:
		c.t.Errorf("%s links to %s: status %d", from, address, page.status)
		return
	case !strings.HasPrefix(page.header.Get("Content-Type"), "text/html"):
		return
	}
	document := page.find("html")
	for _, element := range document.Find("[id]").EachIter() {
		id := element.AttrOr("id", "")
		if c.ids[address][id] {
			c.t.Errorf("%s has the id %q twice", address, id)
		}
		c.ids[address][id] = true
	}
	if n := document.Find("[style], style, script:not([src]), [onclick], [hx-on]").Length(); n > 0 {
		c.t.Errorf("%s has %d inline styles or scripts, which its policy forbids", address, n)
	}
	for _, element := range document.Find("[href], [src]").EachIter() {
		next := must(link.Parse(element.AttrOr("href", element.AttrOr("src", ""))))(c.t)
		switch {
		case next.Host != "" && !element.Is("a"):
			c.t.Errorf("%s loads %s from another host", address, next)
		case next.Host == "" && !c.repeats(link, element):
			c.follow(address, next)
		}
	}
}

// repeats spares the race detector some thousand pages. The steps, modes and
// downloads of one scenario are all followed; of the others, each side-by-side step is.
func (c crawler) repeats(page *url.URL, link *goquery.Selection) bool {
	switch {
	case link.Closest("#recent").Length() > 0, link.Is(`[href^="/sign-in"]`): // other tests' runs, and a 401 on purpose
		return true
	case page.Query().Has("moves"), page.Query().Has("without"): // free play has no end
		return link.Closest("#stepper").Length() > 0
	case link.Is(".matrix td a"):
		return !link.Is(".broken")
	case link.Closest("#stepper").Length() == 0, strings.HasSuffix(page.Path, "/DYNAMIC_TENANT"):
		return false
	case link.Is(".moves a, .controls a, .tools a, .violation a"):
		return !c.thorough || !link.Is(".moves a")
	}
	return false
}
