package handlers

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// place reads what views.Place.URL wrote.
func (f flow) place(c echo.Context) (place views.Place, err error) {
	query, err := parseQuery(c)
	if err != nil {
		return place, err
	}
	if place.Spec, err = f.linkedSpec(c, query); err != nil {
		return place, err
	}
	if place.Sides, err = f.sides(query); err != nil {
		return place, err
	}
	without, err := safeguardsLeftOut(query, place.Without)
	if err != nil {
		return place, err
	}
	if len(without) == 0 { // with every safeguard on there is no second side
		place.Sides = views.SafeSide
	} else {
		place.Without = without
	}

	switch step := query.Get("step"); {
	case step == views.Divergence && f.mode == lab.Safe:
		return place, lab.InputError("the step of divergence takes both sides, so its link begins with /unsafe; here the step must be a whole number")
	case query.Has("step") && step != views.Divergence:
		number, err := lab.ParseNumber("the step", step, 0, int64(len(place.Moves)))
		return place.At(int(number)), err
	}
	return place, nil
}

// linkedSpec takes the scenario from the catalog or from the link, and likewise its moves.
func (f flow) linkedSpec(c echo.Context, query url.Values) (spec lab.Spec, err error) {
	switch {
	case !query.Has("file"):
		spec, err = f.spec(c, lab.Unsafe)
	case personOf(c).role != Operator:
		err = refusal{http.StatusForbidden, "a pasted scenario needs an operator; to share it, put its file in the folder of --scenarios"}
	default:
		spec, err = pastedSpec(query)
	}
	if err == nil && query.Has("moves") {
		spec.Free = true
		spec.Moves, err = spec.Scenario.ParseMoves(query.Get("moves"))
	}
	return spec, err
}

func pastedSpec(query url.Values) (lab.Spec, error) {
	scenario, err := lab.Unpack(query.Get("file"))
	if err != nil {
		return lab.Spec{}, err
	}
	firstToken, err := lab.ParseFirstToken(query.Get("firstToken"))
	return scenario.Spec(lab.Unsafe, firstToken), err
}

// sides is where a route's prefix limits what may run.
func (f flow) sides(query url.Values) (views.Sides, error) {
	valid := []views.Sides{views.SafeSide}
	if f.mode == lab.Unsafe {
		valid = []views.Sides{views.BothSides, views.UnsafeSide}
	}
	if !query.Has("view") {
		return valid[0], nil
	}
	return lab.Choose("view", query.Get("view"), valid)
}

// safeguardsLeftOut reads a link's list of those that are off, or a form's boxes of those that are on.
func safeguardsLeftOut(query url.Values, byDefault []lab.Safeguard) ([]lab.Safeguard, error) {
	switch {
	case query.Has("on"):
		on, err := lab.ParseSafeguards(query["on"]...)
		return slices.DeleteFunc(lab.Safeguards(), func(s lab.Safeguard) bool { return slices.Contains(on, s) }), err
	case query.Has("without"):
		return lab.ParseSafeguards(query["without"]...)
	}
	return byDefault, nil
}
