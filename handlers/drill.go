package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// drillRoutes stay the operator's in a workshop too: a drill takes the whole machine.
func (s *server) drillRoutes(e *echo.Echo) {
	get(e, views.DrillPath, s.drill, requireOperator)
	e.POST(views.DrillPath, s.startDrill, requireOperator)
	e.POST(views.DrillStopPath, s.stopDrill, requireOperator)
	e.POST(views.DrillWorkerPath, s.hitWorker, requireOperator)
}

func (s *server) drill(c echo.Context) error {
	status := s.Drills.Status()
	if target(c) == views.LiveID {
		return render(c, http.StatusOK, views.DrillLive(status))
	}
	return show(c, s.site(c), views.DrillPage(status))
}

func (s *server) startDrill(c echo.Context) error {
	form, err := formOf(c)
	if err != nil {
		return err
	}
	options, err := drill.Request{Mode: form.Get("mode"), Workers: form.Get("workers"), Duration: form.Get("duration"), Seed: form.Get("seed")}.Parse()
	if err != nil {
		return err
	}
	faults, err := lab.Choose("source of faults", form.Get("faults"), []string{views.FaultsSeeded, views.FaultsByHand})
	if err != nil {
		return err
	}
	options.ByHand = faults == views.FaultsByHand

	// A double click finds its own drill starting.
	if latest := s.Drills.Status(); latest.Phase != drill.Starting || !sameChoice(latest.Options, options, form.Get("seed") != "") {
		if err := s.Drills.Start(options); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, views.DrillPath)
}

func sameChoice(a, b drill.Options, seedChosen bool) bool {
	if !seedChosen {
		a.Seed = b.Seed
	}
	return a == b
}

func (s *server) stopDrill(c echo.Context) error {
	s.Drills.Stop()
	return backToDrill(c)
}

func (s *server) hitWorker(c echo.Context) error {
	form, err := formOf(c)
	if err != nil {
		return err
	}
	worker, err := lab.ParseNumber("the worker", form.Get("worker"), 1, drill.MaxWorkers)
	if err != nil {
		return err
	}
	action, err := lab.Choose("action", form.Get("do"), []drill.Action{drill.Freeze, drill.Thaw, drill.Kill})
	if err != nil {
		return err
	}
	if err := s.Drills.Act(c.Request().Context(), int(worker), action); err != nil {
		return err
	}
	return backToDrill(c)
}

// backToDrill leaves a page that polls as it is, with its focus where it was.
func backToDrill(c echo.Context) error {
	if target(c) != "" {
		return c.NoContent(http.StatusOK)
	}
	return c.Redirect(http.StatusSeeOther, views.DrillPath)
}
