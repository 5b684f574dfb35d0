package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/views"
)

// healthz is public, so it names a server that is down and nothing more.
func (s *server) healthz(c echo.Context) error {
	if err := s.Health(c.Request().Context()).Err(); err != nil {
		return c.String(http.StatusServiceUnavailable, err.Error()+"\n")
	}
	return c.String(http.StatusOK, "ok\n")
}

func (s *server) healthIndicator(c echo.Context) error {
	site := s.site(c)
	if c.QueryParam("seen") == views.HealthSignature(site.Health) {
		return c.NoContent(http.StatusNoContent)
	}
	return render(c, http.StatusOK, views.HealthIndicator(site))
}
