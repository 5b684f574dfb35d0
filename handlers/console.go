package handlers

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/views"
)

// consoleRoutes are served under every profile.
func (s *server) consoleRoutes(e *echo.Echo) {
	get(e, views.JobsPath, s.consolePage(jobsPage))
	get(e, views.JobPath, s.consolePage(jobPage))
	get(e, views.ExecutionsPath, s.consolePage(executionsPage))
	get(e, views.ExecutionPath, s.consolePage(executionPage))
	get(e, views.ResourcesPath, s.consolePage(resourcesPage))
	get(e, views.ResourcePath, s.consolePage(resourcePage))
	get(e, views.OutboxPath, s.consolePage(outboxPage))
	get(e, views.EffectPath, s.consolePage(effectPage))
	get(e, views.AuthorityPath, s.consolePage(authorityPage))
	get(e, views.AuditPath, s.consolePage(auditPage))
	get(e, views.ChangePath, s.consolePage(proposalPage), requireOperator)
	e.POST(views.ChangePath, s.confirmChange, requireOperator)
	get(e, "/metrics", echo.WrapHandler(s.Metrics))
}

// pageReader reads what one console page shows.
type pageReader func(context.Context, console.Reader, views.Console) (views.ConsolePage, error)

func (s *server) consolePage(read pageReader) echo.HandlerFunc {
	return func(c echo.Context) error {
		frame, page, err := s.readConsole(c, read)
		if err != nil {
			return err
		}
		if target(c) == views.LiveID {
			return render(c, http.StatusOK, views.ConsoleLive(frame, page))
		}
		return show(c, frame.Site, frame.Page(page))
	}
}

// readConsole answers a console that is not set up with a page, which polls until it is.
func (s *server) readConsole(c echo.Context, read pageReader) (frame views.Console, page views.ConsolePage, err error) {
	frame = views.Console{Site: s.site(c), Path: c.Path(), Query: c.QueryParams()}
	if err := checkText(frame.Query); err != nil {
		return frame, page, err
	}
	err = s.Console.Read(c.Request().Context(), frame.Query.Get("ns"), func(ctx context.Context, r console.Reader) (err error) {
		frame.Scope = r.Scope()
		if frame.Done, err = doneEntry(ctx, r, frame.Query.Get("done")); err == nil {
			page, err = read(ctx, r, frame)
		}
		return err
	})
	switch {
	case errors.Is(err, console.ErrNotMigrated):
		return frame, views.NotMigratedPage(), nil
	case errors.Is(err, console.ErrNewerSchema):
		return frame, views.NewerSchemaPage(), nil
	case errors.Is(err, console.ErrEmpty):
		return frame, views.EmptyConsolePage(), nil
	}
	return frame, page, err
}

// doneEntry comes from the audit log, so that a link cannot make a page announce what never happened.
func doneEntry(ctx context.Context, r console.Reader, number string) (*console.AuditEntry, error) {
	id, _ := strconv.ParseInt(number, 10, 64)
	if id == 0 {
		return nil, nil
	}
	entries, err := r.Audit(ctx, console.AuditFilter{ID: id}, "")
	if len(entries.Items) == 0 {
		return nil, err
	}
	return &entries.Items[0], err
}

// checkText refuses what PostgreSQL cannot take as text.
func checkText(values url.Values) error {
	for _, texts := range values {
		if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) }) {
			return console.InputError("a parameter is not valid UTF-8, or holds a NUL")
		}
	}
	return nil
}

// choice is a parameter that is empty or one of a list.
func choice[T ~string](query url.Values, name string, among []T) (T, error) {
	value := T(query.Get(name))
	if value != "" && !slices.Contains(among, value) {
		return "", console.InputError("there is no such " + name + "; choose one from the page's list")
	}
	return value, nil
}

// consoleStatus is the console's part of classify. It is 0 for any other error.
func consoleStatus(err error) int {
	_, input := errors.AsType[console.InputError](err)
	_, conflict := errors.AsType[console.ConflictError](err)
	_, down := errors.AsType[console.DownError](err)
	switch {
	case input:
		return http.StatusBadRequest
	case errors.Is(err, console.ErrNotFound):
		return http.StatusNotFound
	case conflict, errors.Is(err, console.ErrStale), errors.Is(err, console.ErrEmpty):
		return http.StatusConflict
	case down, errors.Is(err, console.ErrTooSlow), errors.Is(err, console.ErrNotMigrated), errors.Is(err, console.ErrNewerSchema):
		return http.StatusServiceUnavailable
	}
	return 0
}
