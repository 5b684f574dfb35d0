package lab

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// workedExample is the scenario that the empty form starts from.
const workedExample = "EFFECT_IN_WORK"

func (s *Routes) pasteForm(c echo.Context) error {
	example, err := s.Catalog.Find(workedExample)
	if err != nil {
		return err
	}
	draft := *example
	draft.Name = "MY_INCIDENT"
	return layout.Show(c, s.server.Site(c), view.PastePage(draft.Format(), ""))
}

// paste stores nothing: the scenario travels in the link that it leads to.
func (s *Routes) paste(c echo.Context) error {
	form, err := layout.Form(c)
	if err != nil {
		return err
	}
	site, text := s.Site(c), form.Get("scenario")
	script, err := scenario.Parse("pasted", []byte(text))
	if err == nil {
		script, err = scenario.Unpack(script.Pack())
	}
	if err != nil { // the form comes back with the text, so that nothing typed is lost
		return layout.Render(c, http.StatusBadRequest, layoutview.Document(site.Site, view.PastePage(text, err.Error())))
	}
	return c.Redirect(http.StatusSeeOther, site.Start(script).URL())
}
