package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	view "github.com/jobsafety/jobsafety/views/layout"
)

// StatusError is an error that is fit to show, with its HTTP status.
type StatusError struct {
	Status int
	Title  string // if the status's own name would mislead
	Detail string
	Links  []view.Link // where to go instead
}

func (e *StatusError) Error() string { return e.Detail }

// Refuse returns a StatusError.
func Refuse(status int, detail string, links ...view.Link) *StatusError {
	return &StatusError{Status: status, Detail: detail, Links: links}
}

// A Classifier gives a status to the errors of one part, and returns nil for any other.
type Classifier func(echo.Context, error) *StatusError

// AddClassifier makes a part's errors known.
func (s *Server) AddClassifier(classify Classifier) { s.classifiers = append(s.classifiers, classify) }

// Classify is the one place where errors become statuses. An error that no part
// knows may quote a server, so only the log gets its text.
func (s *Server) Classify(c echo.Context, err error) *StatusError {
	if known, ok := errors.AsType[*StatusError](err); ok {
		return known
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("a request's body may have %d KiB", tooLarge.Limit>>10))
	}
	for _, classify := range s.classifiers {
		if known := classify(c, err); known != nil {
			return known
		}
	}
	switch {
	case errors.Is(err, echo.ErrNotFound):
		return Refuse(http.StatusNotFound, "there is nothing at this address")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return Refuse(http.StatusMethodNotAllowed, "this address takes "+c.Response().Header().Get(echo.HeaderAllow))
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Refuse(http.StatusServiceUnavailable, "PostgreSQL and Redis are up, but too busy to finish in time")
	}
	s.config.Log.ErrorContext(c.Request().Context(), "request failed", "route", c.Path(), "cause", err)
	return Refuse(http.StatusInternalServerError, "something went wrong; the server's log has the cause")
}

// Explain is an error as a sentence, for a page that shows it in place.
func (s *Server) Explain(c echo.Context, err error) string {
	return Sentence(s.Classify(c, err).Detail)
}

// problem is an error as application/problem+json (RFC 9457).
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// fail answers in the form that the caller can use: JSON, a notice over the page, or a page.
func (s *Server) fail(err error, c echo.Context) {
	r := c.Request()
	if c.Response().Committed {
		return
	}
	refused := s.Classify(c, err)
	failure := view.Failure{
		Status: refused.Status, Title: cmp.Or(refused.Title, http.StatusText(refused.Status)), Detail: Sentence(refused.Detail),
		Links: refused.Links, Exits: s.config.Exits,
	}
	if refused.Status == http.StatusForbidden && PersonOf(c).Role == Viewer {
		if signIn := s.Site(c).SignIn; signIn != "" {
			failure.Links = slices.Concat(failure.Links, []view.Link{{Label: "Sign in as an operator", URL: signIn}})
		}
	}
	if refused.Status == http.StatusTooManyRequests || refused.Status == http.StatusServiceUnavailable {
		c.Response().Header().Set(echo.HeaderRetryAfter, "1")
		if r.Method == http.MethodGet {
			failure.Retry = s.Site(c).Prefix + r.URL.RequestURI()
		}
	}

	switch {
	case strings.HasPrefix(r.URL.Path, "/api/"):
		err = WriteJSON(c, refused.Status, "application/problem+json", problem{"about:blank", http.StatusText(refused.Status), refused.Status, refused.Detail})
	case PersonOf(c).Role == Nobody: // a page would tell a stranger about the server
		err = c.String(refused.Status, failure.Detail+"\n")
	case Target(c) != "":
		Retarget(c, "notice")
		err = Render(c, refused.Status, view.Notice(failure))
	default:
		err = Render(c, refused.Status, view.Document(s.Site(c), view.FailurePage(failure)))
	}
	if err != nil {
		s.config.Log.DebugContext(r.Context(), "an error's answer was not delivered", "cause", err)
	}
}

// Sentence gives an error's text a capital and a full stop.
func Sentence(text string) string {
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
