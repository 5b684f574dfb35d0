package layout

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	view "github.com/jobsafety/jobsafety/views/layout"
)

// Target is the id of the element that htmx will replace, or "" if a whole page is wanted.
func Target(c echo.Context) string {
	h := c.Request().Header
	if h.Get("HX-Request") == "" || h.Get("HX-History-Restore-Request") != "" {
		return ""
	}
	if id := h.Get("HX-Target"); id != "" {
		return id
	}
	return "main"
}

// Retarget puts the answer inside the element with an id, and leaves the page and its address as they are.
func Retarget(c echo.Context, id string) {
	h := c.Response().Header()
	h.Set("HX-Retarget", "#"+id)
	h.Set("HX-Reswap", "innerHTML show:none")
	h.Set("HX-Push-Url", "false")
}

// Show answers with the whole page, or with the part that htmx asked for.
func Show(c echo.Context, site view.Site, page view.Page) error {
	if Target(c) != "" {
		return Render(c, http.StatusOK, view.Partial(site, page))
	}
	return Render(c, http.StatusOK, view.Document(site, page))
}

// Render answers with HTML.
func Render(c echo.Context, status int, components ...templ.Component) error {
	return RenderAs(c, status, echo.MIMETextHTMLCharsetUTF8, components...)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// RenderAs renders in full before it answers, so that a failure is an error and not half a page.
func RenderAs(c echo.Context, status int, contentType string, components ...templ.Component) error {
	body, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if err := templ.Join(components...).Render(c.Request().Context(), body); err != nil {
		return err
	}
	return c.Blob(status, contentType, body.Bytes())
}

// WriteJSON answers with indented JSON.
func WriteJSON[T any](c echo.Context, status int, contentType string, value T) error {
	body, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return c.Blob(status, contentType, append(body, '\n'))
}
