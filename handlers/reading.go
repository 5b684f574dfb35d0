package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/views"
)

// readingRoutes are the sections that run nothing, and so are served under every profile.
func (s *server) readingRoutes(e *echo.Echo) {
	get(e, "/", s.page(views.Overview))
	get(e, views.ProblemSection.Path, s.page(views.Problem))
	get(e, views.DesignSection.Path, s.page(views.Design))
	get(e, views.ArchitectureSection.Path, s.page(views.Architecture))
	get(e, views.SourceSection.Path, s.page(views.SourceMapping))
	get(e, views.RunSection.Path, s.page(views.RunExample))
	get(e, views.BoundariesSection.Path, s.page(views.Boundaries))
}
