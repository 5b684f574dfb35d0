package handlers

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

// workedExample is the scenario that the empty form starts from.
const workedExample = "EFFECT_IN_WORK"

func (s *server) pasteForm(c echo.Context) error {
	example, err := s.Catalog.Find(workedExample)
	if err != nil {
		return err
	}
	draft := *example
	draft.Name = "MY_INCIDENT"
	return show(c, s.site(c), views.PastePage(draft.Format(), ""))
}

// paste stores nothing: the scenario travels in the link that it leads to.
func (s *server) paste(c echo.Context) error {
	form, err := formOf(c)
	if err != nil {
		return err
	}
	site, text := s.site(c), form.Get("scenario")
	scenario, err := lab.Parse("pasted", []byte(text))
	if err == nil {
		scenario, err = lab.Unpack(scenario.Pack())
	}
	if err != nil { // the form comes back with the text, so that nothing typed is lost
		return render(c, http.StatusBadRequest, views.Document(site, views.PastePage(text, err.Error())))
	}
	return c.Redirect(http.StatusSeeOther, site.Start(scenario).URL())
}

// formOf reports what Echo's FormValue would silently drop.
func formOf(c echo.Context) (url.Values, error) {
	err := c.Request().ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return nil, lab.InputError("the form cannot be read: " + lab.Quote(err.Error()))
	}
	return c.Request().PostForm, err
}
