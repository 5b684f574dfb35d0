package lab

import (
	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
)

// shownRuns is how many recent runs the gallery lists.
const shownRuns = 12

// gallery lists the scenarios even while the recent runs cannot be read.
func (s *Routes) gallery(c echo.Context) error {
	site := s.Site(c)
	var recent view.RecentRuns
	if s.Gate.LabOn() {
		modes := []gate.Mode{gate.Safe}
		if site.MayUnsafe {
			modes = append(modes, gate.Unsafe)
		}
		err := s.Health(c.Request().Context()).Err()
		if err == nil {
			recent.Runs, err = s.Archive.Recent(c.Request().Context(), shownRuns, modes...)
		}
		if err != nil {
			recent.Failure = s.server.Explain(c, err)
		}
	}
	return layout.Show(c, site.Site, view.Gallery(site, recent))
}
