package source

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"

	checks "github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
)

// ruleOf is the SQL behind each check that the lab's workers can fail.
var ruleOf = map[checks.Check]Ref{
	checks.CheckFence:      {postgres, "rules[CheckFence]"},
	checks.CheckNewest:     {postgres, "rules[CheckNewest]"},
	checks.CheckClaimant:   {postgres, "rules[CheckClaimant]"},
	checks.CheckOnce:       {postgres, "rules[CheckOnce]"},
	checks.CheckMembership: {postgres, "rules[CheckMembership]"},
	checks.CheckRegion:     {postgres, "rules[CheckRegion]"},
	checks.CheckVersion:    {postgres, "rules[CheckVersion]"},
	checks.CheckCheckpoint: {postgres, "rules[CheckCheckpoint]"},
	checks.CheckEpoch:      {postgres, "rules[CheckEpoch]"},
}

// Ran lists the parts of Components that ran in a step. What decided the step comes first: the
// checks that refused, or the naive code. Then come the other functions and scripts that
// were recorded, and the statements that PostgreSQL got exactly as they are shown.
func Ran(step lab.Step) []Ref {
	var deciding, others []Ref
	for _, c := range step.Comparisons {
		if c.Enforced && !c.Holds {
			deciding = append(deciding, ruleOf[c.Check])
		}
	}
	for _, symbol := range step.Code {
		if ref := (Ref{symbol.Dir, symbol.Name}); ref.Dir == naive {
			deciding = append(deciding, ref)
		} else {
			others = append(others, ref)
		}
	}
	for _, exchange := range step.Traffic {
		for _, s := range statements() {
			if exchange.Layer == lab.Database && !exchange.Skipped && s.pattern.MatchString(exchange.Command) {
				others = append(others, s.Ref)
			}
		}
	}
	var refs []Ref
	for _, ref := range append(deciding, others...) {
		if parts()[ref] && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

var parts = sync.OnceValue(func() map[Ref]bool {
	all := map[Ref]bool{}
	for _, component := range Components {
		for _, p := range component.Parts {
			all[p.Ref] = true
		}
	}
	return all
})

// statement is a part that is SQL, and what it looks like with its parameters in place.
type statement struct {
	Ref
	pattern *regexp.Regexp
}

var (
	markup    = regexp.MustCompile(`(?s)<span class=c>.*?</span>\n?|<[^>]*>`) // with the leading comment
	parameter = regexp.MustCompile(`@\w+|\\\$\d+`)                            // in quoted text
)

var statements = sync.OnceValue(func() (all []statement) {
	for _, component := range Components {
		for _, p := range component.Parts {
			if p.isStatement() {
				sql := regexp.QuoteMeta(html.UnescapeString(markup.ReplaceAllString(excerpts()[p.Ref].HTML, "")))
				sql = strings.ReplaceAll(parameter.ReplaceAllString(sql, ".+?"), `jobsafety\.`, `jobsafety_lab\.`)
				all = append(all, statement{p.Ref, regexp.MustCompile(`(?s)^` + sql + `$`)})
			}
		}
	}
	return all
})
