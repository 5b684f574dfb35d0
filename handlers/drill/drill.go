// Package drill serves the drill's page and its buttons. It is not API.
package drill

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/drill"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

type routes struct {
	server *layout.Server
	drills drill.Runner
}

// Add adds the drill's routes. Even in a workshop they need an operator, since a drill takes the whole machine.
func Add(server *layout.Server, drills drill.Runner) {
	s := &routes{server, drills}
	server.AddClassifier(classify)
	server.Get(view.DrillPath, s.drill, layout.RequireOperator)
	server.Post(view.DrillPath, s.startDrill, layout.RequireOperator)
	server.Post(view.DrillStopPath, s.stopDrill, layout.RequireOperator)
	server.Post(view.DrillWorkerPath, s.hitWorker, layout.RequireOperator)
}

func classify(_ echo.Context, err error) *layout.StatusError {
	if errors.Is(err, drill.ErrRunning) || errors.Is(err, drill.ErrNotRunning) || errors.Is(err, drill.ErrBusy) {
		return layout.Refuse(http.StatusConflict, err.Error())
	}
	return nil
}

func (s *routes) drill(c echo.Context) error {
	status := s.drills.Status()
	if layout.Target(c) == layoutview.LiveID {
		return layout.Render(c, http.StatusOK, view.DrillLive(status))
	}
	return layout.Show(c, s.server.Site(c), view.Page(status))
}

func (s *routes) startDrill(c echo.Context) error {
	form, err := layout.Form(c)
	if err != nil {
		return err
	}
	options, err := drill.Request{Mode: form.Get("mode"), Workers: form.Get("workers"), Duration: form.Get("duration"), Seed: form.Get("seed")}.Parse()
	if err != nil {
		return err
	}
	faults, err := input.Choose("source of faults", form.Get("faults"), []string{view.FaultsSeeded, view.FaultsByHand})
	if err != nil {
		return err
	}
	options.ByHand = faults == view.FaultsByHand

	// A double click finds its own drill starting.
	if latest := s.drills.Status(); latest.Phase != drill.Starting || !sameChoice(latest.Options, options, form.Get("seed") != "") {
		if err := s.drills.Start(options); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, view.DrillPath)
}

func sameChoice(a, b drill.Options, seedChosen bool) bool {
	if !seedChosen {
		a.Seed = b.Seed
	}
	return a == b
}

func (s *routes) stopDrill(c echo.Context) error {
	s.drills.Stop()
	return backToDrill(c)
}

func (s *routes) hitWorker(c echo.Context) error {
	form, err := layout.Form(c)
	if err != nil {
		return err
	}
	worker, err := input.ParseNumber("the worker", form.Get("worker"), 1, drill.MaxWorkers)
	if err != nil {
		return err
	}
	action, err := input.Choose("action", form.Get("do"), []drill.Action{drill.Freeze, drill.Thaw, drill.Kill})
	if err != nil {
		return err
	}
	if err := s.drills.Act(c.Request().Context(), int(worker), action); err != nil {
		return err
	}
	return backToDrill(c)
}

// backToDrill leaves a page that polls as it is, with its focus where it was.
func backToDrill(c echo.Context) error {
	if layout.Target(c) != "" {
		return c.NoContent(http.StatusOK)
	}
	return c.Redirect(http.StatusSeeOther, view.DrillPath)
}
