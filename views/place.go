package views

import (
	"net/url"
	"strconv"

	"github.com/jobsafety/jobsafety/domain/lab"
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

// Place is a step of a run. Its URL holds all that is needed to rebuild it.
type Place struct {
	lab.Spec // of the UNSAFE side; the SAFE one follows from it
	Sides    Sides
	Step     int
}

// Start is step 0 of a scenario, with as many sides as the visitor may see.
func (s Site) Start(scenario *lab.Scenario) Place {
	place := Place{Spec: scenario.Spec(lab.Unsafe, 0), Sides: SafeSide}
	if s.MayUnsafe {
		place.Sides = BothSides
	}
	return place
}

// At is the same run at another step.
func (p Place) At(step int) Place {
	p.Step = step
	return p
}

// Showing is the same step with other sides.
func (p Place) Showing(sides Sides) Place {
	p.Sides = sides
	return p
}

// URL is the place's link.
func (p Place) URL() string { return p.link("", p.query()) }

// PlayURL is the link of the next step, which then goes on by itself.
func (p Place) PlayURL() string {
	query := p.At(p.Step + 1).query()
	query.Set("play", "1")
	return p.link("", query)
}

func (p Place) divergenceURL() string {
	query := p.query()
	query.Set("step", Divergence)
	return p.link("", query)
}

func (p Place) link(suffix string, query url.Values) string {
	path := "/flow/" + p.Scenario.Name + suffix
	if p.Sides != SafeSide {
		path = "/unsafe" + path
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// query leaves out what the scenario says anyway.
func (p Place) query() url.Values {
	query := url.Values{}
	if p.Step > 0 {
		query.Set("step", strconv.Itoa(p.Step))
	}
	if p.Sides == UnsafeSide {
		query.Set("view", string(UnsafeSide))
	}
	if p.FirstToken != p.Scenario.FirstToken {
		query.Set("firstToken", lab.TokenText(p.FirstToken))
	}
	return query
}
