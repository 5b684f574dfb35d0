// Package layout is what every part's routes share: guards, rendering, static
// files, and errors as pages. It knows nothing of the lab, so the console can
// be served without it. It is not API.
package layout

import (
	"log/slog"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	view "github.com/jobsafety/jobsafety/views/layout"
)

// Config is what differs between the dashboard and a console in another server.
type Config struct {
	// Identify calls SetPerson, or refuses the request.
	Identify echo.MiddlewareFunc
	// Site describes the server. The visitor and the origin are filled in.
	Site func(echo.Context) view.Site
	// Exits are the links that every error page offers.
	Exits []view.Link
	Log   *slog.Logger
}

// Server is a router with the guards that every route needs.
type Server struct {
	config      Config
	router      *echo.Echo
	handler     http.Handler
	classifiers []Classifier
}

// New returns a server with the static files and the health indicator.
func New(config Config) *Server {
	s := &Server{config: config, router: echo.New()}
	s.router.HTTPErrorHandler = s.fail
	s.router.Pre(middleware.RemoveTrailingSlash())
	s.router.Use(recoverPanics, securityHeaders, config.Identify, refuseCrossOrigin, limitBody)

	// A stateless compressor holds no memory for a response that waits for a slow client.
	compress, _ := gzhttp.NewWrapper(gzhttp.EnableZstd(false), gzhttp.CompressionLevel(gzip.StatelessCompression)) // the options are constants
	s.handler = compress(s.router)

	s.staticRoutes()
	s.Get(view.HealthPath, s.healthIndicator)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Get also answers HEAD, which link checkers and load balancers send.
func (s *Server) Get(path string, handler echo.HandlerFunc, guards ...echo.MiddlewareFunc) {
	s.router.Match([]string{http.MethodGet, http.MethodHead}, path, handler, guards...)
}

// Post adds a route that changes something.
func (s *Server) Post(path string, handler echo.HandlerFunc, guards ...echo.MiddlewareFunc) {
	s.router.POST(path, handler, guards...)
}

// Routes lists every route.
func (s *Server) Routes() []*echo.Route { return s.router.Routes() }

// Site is the server as this request's visitor sees it.
func (s *Server) Site(c echo.Context) view.Site {
	site, who := s.config.Site(c), PersonOf(c)
	site.User, site.Operator = who.Name, who.Role == Operator
	site.Origin = "http://" + c.Request().Host
	if c.Scheme() == "https" {
		site.Origin = "https://" + c.Request().Host
	}
	return site
}

func (s *Server) healthIndicator(c echo.Context) error {
	site := s.Site(c)
	if c.QueryParam("seen") == site.HealthSignature() {
		return c.NoContent(http.StatusNoContent)
	}
	return Render(c, http.StatusOK, view.HealthIndicator(site))
}
