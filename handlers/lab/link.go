package lab

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
)

// link reads what view.StepLink.URL wrote.
func (f stepperRoutes) link(c echo.Context) (view.StepLink, error) {
	query, err := layout.Query(c)
	if err != nil {
		return view.StepLink{}, err
	}
	if file := c.Param(view.FileParameter); file != "" {
		query.Set(view.FileParameter, file)
	}
	return f.parseLink(c, c.Param("scenario"), query)
}

func (f stepperRoutes) parseLink(c echo.Context, name string, query url.Values) (link view.StepLink, err error) {
	if link.Spec, err = f.linkedSpec(c, name, query); err != nil {
		return link, err
	}
	if link.Sides, err = f.sides(query); err != nil {
		return link, err
	}
	without, err := safeguardsLeftOut(query, link.Without)
	if err != nil {
		return link, err
	}
	if len(without) == 0 { // with every safeguard on there is no second side
		link.Sides = view.SafeSide
	} else {
		link.Without = without
	}

	switch step := query.Get("step"); {
	case step == view.Divergence && f.mode == gate.Safe:
		return link, input.Error("the step of divergence takes both sides, so its link begins with /unsafe; here the step must be a whole number")
	case query.Has("step") && step != view.Divergence:
		number, err := input.ParseNumber("the step", step, 0, int64(len(link.Moves)))
		return link.At(int(number)), err
	}
	return link, nil
}

// linkedSpec takes the scenario from the catalog or from the link, and likewise its moves.
func (f stepperRoutes) linkedSpec(c echo.Context, name string, query url.Values) (spec scenario.Spec, err error) {
	switch {
	case !query.Has(view.FileParameter):
		spec, err = f.spec(name, query.Get("firstToken"), gate.Unsafe)
	case layout.PersonOf(c).Role != layout.Operator:
		err = layout.Refuse(http.StatusForbidden, "a pasted scenario needs an operator; to share it, put its file in the folder of --scenarios")
	default:
		spec, err = pastedSpec(query)
	}
	if err == nil && query.Has("moves") {
		spec.Free = true
		spec.Moves, err = spec.Scenario.ParseMoves(query.Get("moves"))
	}
	return spec, err
}

func pastedSpec(query url.Values) (scenario.Spec, error) {
	script, err := scenario.Unpack(query.Get(view.FileParameter))
	if err != nil {
		return scenario.Spec{}, err
	}
	firstToken, err := scenario.ParseFirstToken(query.Get("firstToken"))
	return script.Spec(gate.Unsafe, firstToken), err
}

// sides is where a route's prefix limits what may run.
func (f stepperRoutes) sides(query url.Values) (view.Sides, error) {
	valid := []view.Sides{view.SafeSide}
	if f.mode == gate.Unsafe {
		valid = []view.Sides{view.BothSides, view.UnsafeSide}
	}
	if !query.Has("view") {
		return valid[0], nil
	}
	return input.Choose("view", query.Get("view"), valid)
}

// safeguardsLeftOut reads a link's list of those that are off, or a form's boxes of those that are on.
func safeguardsLeftOut(query url.Values, byDefault []scenario.Safeguard) ([]scenario.Safeguard, error) {
	switch {
	case query.Has("on"):
		on, err := scenario.ParseSafeguards(query["on"]...)
		return slices.DeleteFunc(scenario.Safeguards(), func(s scenario.Safeguard) bool { return slices.Contains(on, s) }), err
	case query.Has("without"):
		return scenario.ParseSafeguards(query["without"]...)
	}
	return byDefault, nil
}
