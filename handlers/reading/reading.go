// Package reading serves the overview and the sections that explain the design. It is not API.
package reading

import (
	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/handlers/layout"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
	view "github.com/jobsafety/jobsafety/views/reading"
)

// Add adds the pages. They run nothing, so every profile serves them.
func Add(server *layout.Server, siteOf func(echo.Context) view.Site) {
	for path, page := range map[string]func(view.Site) layoutview.Page{
		"/":                                 view.Overview,
		layoutview.ProblemSection.Path:      view.Problem,
		layoutview.DesignSection.Path:       view.Design,
		layoutview.ArchitectureSection.Path: view.Architecture,
		layoutview.SourceSection.Path:       view.SourceMapping,
		layoutview.RunSection.Path:          view.RunExample,
		layoutview.BoundariesSection.Path:   view.Boundaries,
		layoutview.GlossarySection.Path:     view.Glossary,
	} {
		server.Get(path, func(c echo.Context) error {
			site := siteOf(c)
			return layout.Show(c, site.Site, page(site))
		})
	}
}
