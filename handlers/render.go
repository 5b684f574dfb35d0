package handlers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"sync"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/views"
)

// target is the id of the element that htmx will replace, or "" if a whole page is wanted.
func target(c echo.Context) string {
	h := c.Request().Header
	if h.Get("HX-Request") == "" || h.Get("HX-History-Restore-Request") != "" {
		return ""
	}
	if id := h.Get("HX-Target"); id != "" {
		return id
	}
	return "main"
}

func (s *server) site(c echo.Context) views.Site {
	who := personOf(c)
	scheme := "http://"
	if c.Scheme() == "https" {
		scheme = "https://"
	}
	return views.Site{
		Version: s.Version, Origin: scheme + c.Request().Host, Gate: s.Gate, Catalog: s.Catalog,
		Health: s.Health(c.Request().Context()),
		User:   who.name, Operator: who.role == Operator, Workshop: s.Access.Workshop, MayUnsafe: s.mayUnsafe(c),
	}
}

// show chooses between the whole page and the part that htmx asked for.
func show(c echo.Context, site views.Site, page views.Page) error {
	if target(c) != "" {
		return render(c, http.StatusOK, views.Partial(site, page))
	}
	return render(c, http.StatusOK, views.Document(site, page))
}

// page serves a section that needs nothing but the Site.
func (s *server) page(build func(views.Site) views.Page) echo.HandlerFunc {
	return func(c echo.Context) error {
		site := s.site(c)
		return show(c, site, build(site))
	}
}

func render(c echo.Context, status int, components ...templ.Component) error {
	return renderAs(c, status, echo.MIMETextHTMLCharsetUTF8, components...)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// renderAs renders in full before it answers, so that a failure is an error and not half a page.
func renderAs(c echo.Context, status int, contentType string, components ...templ.Component) error {
	body, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if err := templ.Join(components...).Render(c.Request().Context(), body); err != nil {
		return err
	}
	return send(c, status, contentType, body.Bytes())
}

func writeJSON[T any](c echo.Context, status int, contentType string, value T) error {
	body, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return send(c, status, contentType, append(body, '\n'))
}

// minCompressed is the size below which gzip saves no packet.
const minCompressed = 1024

func send(c echo.Context, status int, contentType string, body []byte) error {
	if len(body) >= minCompressed && negotiateGzip(c) {
		body = compress(body)
	}
	return c.Blob(status, contentType, body)
}

// negotiateGzip reports whether to send gzip, and sets the headers that say so.
func negotiateGzip(c echo.Context) bool {
	c.Response().Header().Add(echo.HeaderVary, echo.HeaderAcceptEncoding)
	for coding := range strings.SplitSeq(c.Request().Header.Get(echo.HeaderAcceptEncoding), ",") {
		name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q=")
		if name == "gzip" && (!weighted || strings.Trim(weight, "0.") != "") {
			c.Response().Header().Set(echo.HeaderContentEncoding, "gzip")
			return true
		}
	}
	return false
}

// compressors holds one for each core. Each takes over a megabyte, so one for
// each request in flight, as Echo's middleware has, would outweigh the whole lab.
var compressors = func() chan *gzip.Writer {
	pool := make(chan *gzip.Writer, min(runtime.GOMAXPROCS(0), 8))
	for range cap(pool) {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		pool <- writer
	}
	return pool
}()

func compress(body []byte) []byte {
	writer := <-compressors
	defer func() { compressors <- writer }()
	var compressed bytes.Buffer
	writer.Reset(&compressed)
	_, _ = writer.Write(body) // a bytes.Buffer cannot fail
	_ = writer.Close()
	return compressed.Bytes()
}
