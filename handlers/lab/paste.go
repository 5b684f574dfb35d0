package lab

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// workedExample is the scenario that the empty form starts from.
const workedExample = "EFFECT_IN_WORK"

// pasteForm starts from the pasted scenario that the link holds, or else from the example.
func (s *Routes) pasteForm(c echo.Context) error {
	packed := c.QueryParam(view.FileParameter)
	script, err := s.Catalog.Find(workedExample)
	if packed != "" {
		script, err = scenario.Unpack(packed)
	}
	if err != nil {
		return err
	}
	draft := *script
	if packed == "" {
		draft.Name = "MY_INCIDENT"
	}
	return layout.Show(c, s.server.Site(c), view.PastePage(view.Draft{Text: draft.Format(), Packed: packed}))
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
	if err == nil {
		return c.Redirect(http.StatusSeeOther, site.Start(script).URL())
	}
	draft := view.Draft{Text: text, Mistake: err.Error()}
	if mistake, ok := errors.AsType[scenario.LineError](err); ok {
		draft.Line, draft.Mistake = mistake.Line, mistake.Problem
	}
	if layout.Target(c) == "" { // the form comes back with the text, so that nothing typed is lost
		return layout.Render(c, http.StatusBadRequest, layoutview.Document(site.Site, view.PastePage(draft)))
	}
	layout.Retarget(c, view.MistakeID)
	return layout.Render(c, http.StatusBadRequest, view.Mistake(draft))
}
