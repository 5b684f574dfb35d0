package lab

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// Sides says which modes a stepper shows.
type Sides string

// Whatever shows UNSAFE lives under /unsafe.
const (
	SafeSide   Sides = "safe"
	UnsafeSide Sides = "unsafe"
	BothSides  Sides = "both"
)

// Divergence stands in place of a step's number, and asks for the step at which the sides part.
const Divergence = "divergence"

// FileParameter names a pasted scenario in a link: in the path, or in the query.
const FileParameter = "file"

// StepLink is a step of a run. Its URL holds all that is needed to rebuild it.
type StepLink struct {
	scenario.Spec // of the UNSAFE side; the SAFE one follows from it
	Sides         Sides
	Step          int
}

// Start is step 0 of a scenario, with as many sides as the visitor may see.
func (s Site) Start(scenario *scenario.Scenario) StepLink {
	link := StepLink{Spec: scenario.Spec(gate.Unsafe, 0), Sides: SafeSide}
	if s.MayUnsafe {
		link.Sides = BothSides
	}
	return link
}

// At is the same run at another step.
func (p StepLink) At(step int) StepLink {
	p.Step = step
	return p
}

// Showing is the same step with other sides.
func (p StepLink) Showing(sides Sides) StepLink {
	p.Sides = sides
	return p
}

// Forked is free play from this step, with more moves played.
func (p StepLink) Forked(more ...scenario.Move) StepLink {
	p.Spec = p.Fork(p.Step, more...)
	return p.At(len(p.Moves))
}

// undone is the step before, in a run that lacks the current move and keeps the later ones.
func (p StepLink) undone() StepLink {
	p.Spec = p.Undo(p.Step)
	return p.At(max(0, p.Step-1))
}

// Shown is the spec of the side on which the visitor plays and explores.
func (p StepLink) Shown() scenario.Spec {
	if p.Sides == SafeSide {
		return p.Safe()
	}
	return p.Spec
}

// ExploreURL is the explorer's page for the run's moves, with the same safeguards.
func (p StepLink) ExploreURL() string { return p.exploreLink("") }

func (p StepLink) exploreLink(action string) string {
	query := p.At(0).query()
	query.Del("view")
	return p.address("/explore"+action, query)
}

// URL is the step's address.
func (p StepLink) URL() string { return p.address("", p.query()) }

// siblingURL is URL for use on a page of the same run and sides. It leaves out the path
// of a pasted scenario, which holds the whole file and would be repeated in every link.
func (p StepLink) siblingURL() string {
	if p.Scenario.Packed == "" {
		return p.URL()
	}
	_, query, _ := strings.Cut(p.URL(), "?")
	return "?" + query
}

// PlayURL is the link of the next step, which then goes on by itself.
func (p StepLink) PlayURL() string {
	query := p.At(p.Step + 1).query()
	query.Set("play", "1")
	return p.address("", query)
}

func (p StepLink) divergenceURL() string {
	query := p.query()
	query.Set("step", Divergence)
	return p.address("", query)
}

func (p StepLink) address(suffix string, query url.Values) string {
	path := "/flow/" + p.Scenario.Name
	if p.Scenario.Packed != "" {
		path += "/" + FileParameter + "/" + p.Scenario.Packed
	}
	path += suffix
	if p.Sides != SafeSide {
		path = "/unsafe" + path
	}
	return (&url.URL{Path: path, RawQuery: strings.ReplaceAll(query.Encode(), "%2C", ",")}).String()
}

// query leaves out what the scenario says anyway.
func (p StepLink) query() url.Values {
	query := url.Values{}
	if p.Step > 0 {
		query.Set("step", strconv.Itoa(p.Step))
	}
	if p.Sides == UnsafeSide {
		query.Set("view", string(UnsafeSide))
	}
	if p.FirstToken != p.Scenario.FirstToken {
		query.Set("firstToken", scenario.TokenText(p.FirstToken))
	}
	if !slices.Equal(p.Without, p.Scenario.Without) {
		query.Set("without", scenario.JoinSafeguards(p.Without))
	}
	if p.Free {
		query.Set("moves", scenario.JoinMoves(p.Moves))
	}
	return query
}
