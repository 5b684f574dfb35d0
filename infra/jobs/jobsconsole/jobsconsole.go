// Package jobsconsole serves the operator's console from your own server, behind your own login.
// It links none of the lab.
package jobsconsole

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/handlers/console"
	"github.com/jobsafety/jobsafety/handlers/layout"
	"github.com/jobsafety/jobsafety/infra/consolestore"
	view "github.com/jobsafety/jobsafety/views/layout"
)

// Role is what a person may do in the console. It holds for every namespace in the database.
type Role int

// The roles. Any other value counts as Nobody.
const (
	// Nobody is refused with 403.
	Nobody Role = iota
	// Viewer reads the pages, without effects' bodies, providers' replies or jobs' errors.
	Viewer
	// Operator reads everything, and makes changes.
	Operator
)

// Options says where the console is, and who may use it.
type Options struct {
	// Prefix is the path under which browsers reach the console, such as "/admin/jobs". The default is the root.
	// Route everything below it to the handler, which takes requests with the prefix or with it stripped.
	Prefix string
	// Identify is required, and is called for every request. It says who your own login has found.
	// The name goes into the audit log, so an operator without one is refused.
	Identify func(r *http.Request) (name string, role Role)
}

// New returns the console for the services that use this PostgreSQL and this Redis. It connects only
// when a page is asked for, never migrates, and has nothing to close. Pages use at most half of the pool.
//
// The handler refuses cross-site requests itself, so its forms need no token from your middleware. It
// serves its own scripts and styles below the prefix, and logs unexpected errors to [slog.Default].
func New(pool *pgxpool.Pool, rdb redis.UniversalClient, options Options) (http.Handler, error) {
	prefix := strings.TrimSuffix(options.Prefix, "/")
	switch client := reflect.ValueOf(rdb); {
	case pool == nil:
		return nil, errors.New("jobsconsole: the pool is nil")
	case !client.IsValid() || client.Kind() == reflect.Pointer && client.IsNil():
		return nil, errors.New("jobsconsole: the Redis client is nil")
	case options.Identify == nil:
		return nil, errors.New("jobsconsole: Identify is nil; it must say who is asking")
	case prefix != "" && (prefix == "/" || prefix != path.Clean("/"+prefix) || strings.ContainsAny(prefix, `?#\`)):
		return nil, fmt.Errorf("jobsconsole: Prefix is %q; it needs a plain path such as /admin/jobs", options.Prefix)
	}

	store, escaped := consolestore.Borrow(pool, rdb), (&url.URL{Path: prefix}).EscapedPath()
	server := layout.New(layout.Config{
		Identify: admit,
		Site: func(c echo.Context) view.Site {
			site := view.Site{Prefix: escaped}
			for _, server := range store.Health(c.Request().Context()) {
				site.Servers = append(site.Servers, server)
			}
			return site
		},
		Exits: []view.Link{{Label: "Console", URL: escaped + "/"}},
		Log:   slog.Default(),
	})
	console.Add(server, "", store)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Identify gets the request as it came, with its whole path.
		name, role := options.Identify(r)
		r = r.Clone(withPerson(r.Context(), name, role))
		// Under the prefix /outbox, the page /outbox must not be stripped a second time.
		asked, err := url.ParseRequestURI(r.RequestURI)
		stripped := err == nil && asked.Path == prefix+r.URL.Path
		if rest, found := strings.CutPrefix(r.URL.Path+"/", prefix+"/"); found && !stripped {
			r.URL.Path, r.URL.RawPath = "/"+strings.TrimSuffix(rest, "/"), ""
		}
		server.ServeHTTP(w, r)
	}), nil
}
