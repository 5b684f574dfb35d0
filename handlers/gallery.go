package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// shownRuns is how many recent runs the gallery lists.
const shownRuns = 12

// gallery lists the scenarios even while the recent runs cannot be read.
func (s *server) gallery(c echo.Context) error {
	site := s.site(c)
	var recent views.RecentRuns
	if s.Gate.LabOn() {
		modes := []lab.Mode{lab.Safe}
		if site.MayUnsafe {
			modes = append(modes, lab.Unsafe)
		}
		err := site.Health.Err()
		if err == nil {
			recent.Runs, err = s.Archive.Recent(c.Request().Context(), shownRuns, modes...)
		}
		if err != nil {
			recent.Failure = sentence(s.classify(c, err).detail)
		}
	}
	return show(c, site, views.Gallery(site, recent))
}
