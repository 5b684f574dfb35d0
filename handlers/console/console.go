// Package console serves the operator's console. It links no lab code. It is not API.
package console

import (
	"cmp"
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
	"github.com/jobsafety/jobsafety/domain/health"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/console"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// pages is the one list of the console's pages. Those with a label are its tabs, in order.
var pages = []struct {
	path, tab string
	read      pageReader
}{
	{view.JobsPath, "Jobs", jobsPage},
	{view.JobPath, "", jobPage},
	{view.TickPath, "", tickPage},
	{view.ReplicasPath, "Replicas", replicasPage},
	{view.ExecutionsPath, "Executions", executionsPage},
	{view.ExecutionPath, "", executionPage},
	{view.ResourcesPath, "Resources", resourcesPage},
	{view.ResourcePath, "", resourcePage},
	{view.OutboxPath, "Outbox", outboxPage},
	{view.EffectPath, "", effectPage},
	{view.ProvidersPath, "Providers", providersPage},
	{view.AuthorityPath, "Authority", authorityPage},
	{view.AuditPath, "Audit log", auditPage},
}

type routes struct {
	server *layout.Server
	store  console.Store
	root   string
	tabs   []view.Tab
}

// Add adds the console's pages and its one form, below root.
func Add(server *layout.Server, root string, store console.Store) {
	s := &routes{server: server, store: store, root: root}
	server.AddClassifier(classify)
	for _, page := range pages {
		server.Get(cmp.Or(root+page.path, "/"), s.consolePage(page.read))
		if page.tab != "" {
			s.tabs = append(s.tabs, view.Tab{Path: page.path, Label: page.tab})
		}
	}
	server.Get(root+view.ChangePath, s.consolePage(proposalPage), layout.RequireOperator)
	server.Post(root+view.ChangePath, s.confirmChange, layout.RequireOperator)
}

// pageReader reads what one console page shows.
type pageReader func(context.Context, console.Reader, view.Console) (view.Page, error)

func (s *routes) consolePage(read pageReader) echo.HandlerFunc {
	return func(c echo.Context) error {
		frame, page, err := s.readConsole(c, read)
		if err != nil {
			return err
		}
		if layout.Target(c) == layoutview.LiveID {
			return layout.Render(c, http.StatusOK, view.ConsoleLive(frame, page))
		}
		return layout.Show(c, frame.Site, frame.Page(page))
	}
}

func (s *routes) frame(c echo.Context) view.Console {
	path := strings.TrimSuffix(strings.TrimPrefix(c.Path(), s.root), "/")
	return view.Console{Site: s.server.Site(c), Tabs: s.tabs, Root: s.root, Path: path, Query: c.QueryParams()}
}

// readConsole answers a console that is not set up with a page, which polls until it is.
func (s *routes) readConsole(c echo.Context, read pageReader) (frame view.Console, page view.Page, err error) {
	frame = s.frame(c)
	if err := checkText(frame.Query); err != nil {
		return frame, page, err
	}
	err = s.store.Read(c.Request().Context(), frame.Query.Get("ns"), func(ctx context.Context, r console.Reader) (err error) {
		frame.Scope = r.Scope()
		if frame.Done, err = doneEntry(ctx, r, frame.Query.Get("done")); err == nil {
			page, err = read(ctx, r, frame)
		}
		return err
	})
	switch {
	case errors.Is(err, console.ErrNotMigrated):
		return frame, view.NotMigratedPage(), nil
	case errors.Is(err, console.ErrNewerSchema):
		return frame, view.NewerSchemaPage(), nil
	case errors.Is(err, console.ErrEmpty):
		return frame, view.EmptyConsolePage(), nil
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
			return input.Error("a parameter is not valid UTF-8, or holds a NUL")
		}
	}
	return nil
}

// orTrimmed searches for what was typed and, if that finds nothing, for the same without spaces at its ends.
// A pasted name often has some, and a stored one may.
func orTrimmed[T any](query url.Values, search func(get func(name string) string) (console.Page[T], error)) (console.Page[T], error) {
	padded := false
	page, err := search(func(name string) string {
		padded = padded || query.Get(name) != strings.TrimSpace(query.Get(name))
		return query.Get(name)
	})
	if err != nil || len(page.Items) > 0 || !padded {
		return page, err
	}
	return search(func(name string) string { return strings.TrimSpace(query.Get(name)) })
}

// listedFrom is where a list in the order of names begins. A search box gives it with spaces, and the pager exactly.
func listedFrom(query url.Values) string {
	if query.Has("typed") {
		return strings.TrimSpace(query.Get("from"))
	}
	return query.Get("from")
}

// choice is a parameter that is empty or one of a list.
func choice[T ~string](query url.Values, name string, among []T) (T, error) {
	value := T(query.Get(name))
	if value != "" && !slices.Contains(among, value) {
		return "", input.Error("there is no such " + name + "; choose one from the page's list")
	}
	return value, nil
}

func classify(_ echo.Context, err error) *layout.StatusError {
	if status := consoleStatus(err); status != 0 {
		return layout.Refuse(status, err.Error())
	}
	return nil
}

// consoleStatus is 0 for an error that is not the console's.
func consoleStatus(err error) int {
	_, input := errors.AsType[input.Error](err)
	_, conflict := errors.AsType[console.ConflictError](err)
	_, down := errors.AsType[health.DownError](err)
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
