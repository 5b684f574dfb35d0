// Package check serves the page that says how to check a job, and the recordings of the well-known
// designs. A request can only choose among what is built into the binary. It is not API.
package check

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/check"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// Config is what the routes need. Designs is used only while the gate is open.
type Config struct {
	Gate     gate.Gate
	Workshop bool // viewers too may see the designs
	Designs  check.Surveyor
}

type routes struct {
	Config
	server *layout.Server
}

// Add adds the routes. Most of the designs are unsafe, so they are behind the gate.
func Add(server *layout.Server, config Config) {
	r := routes{config, server}
	server.Get(layoutview.CheckSection.Path, r.page)
	if config.Gate.Open() {
		server.Get(view.RecordingPath, r.recording)
	}
}

func (r routes) admitted(c echo.Context) bool {
	return r.Gate.Open() && (r.Workshop || layout.PersonOf(c).Role == layout.Operator)
}

func (r routes) page(c echo.Context) (err error) {
	table := view.Table{Gate: r.Gate, Admitted: r.admitted(c)}
	if table.Admitted {
		if table.Survey, err = r.Designs.Survey(); err != nil {
			return err
		}
		if table.Err != nil {
			table.Failure = r.server.Explain(c, table.Err)
		}
	}
	if layout.Target(c) == layoutview.LiveID {
		return layout.Render(c, http.StatusOK, view.LiveTable(table))
	}
	return layout.Show(c, r.server.Site(c), view.Page(table))
}

func (r routes) recording(c echo.Context) error {
	back := layoutview.Link{Label: "The designs", URL: layoutview.CheckSection.Path}
	if !r.admitted(c) {
		return layout.Refuse(http.StatusForbidden, "the designs need an operator, or a server started with --workshop", back)
	}
	query, err := layout.Query(c)
	if err != nil {
		return err
	}
	var wanted check.Case
	if wanted.Fault, err = input.Choose("fault", query.Get("fault"), check.Faults()); err != nil {
		return err
	}
	if wanted.Mode, err = input.Choose("ticks", query.Get("ticks"), check.Modes()); err != nil {
		return err
	}
	survey, err := r.Designs.Survey()
	if err != nil {
		return err
	}
	var ids []check.DesignID
	for _, d := range survey.Designs {
		ids = append(ids, d.ID)
	}
	id, err := input.Choose("design", query.Get("design"), ids)
	if err != nil {
		return err
	}
	cell := view.Cell{DesignResult: survey.Designs[slices.Index(ids, id)], Case: wanted}
	if survey.Err != nil && cell.Report == nil {
		return survey.Err
	}
	if layout.Target(c) == layoutview.LiveID {
		return layout.Render(c, http.StatusOK, view.Pending(cell))
	}
	return layout.Show(c, r.server.Site(c), view.RecordingPage(cell))
}
