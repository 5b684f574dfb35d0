package layout

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/static"
)

func (s *Server) staticRoutes() {
	for _, asset := range static.Assets().All() {
		s.Get(asset.Path, func(c echo.Context) error {
			c.Response().Header().Set(echo.HeaderCacheControl, "max-age=31536000, immutable") // the path changes with the content
			return c.Blob(http.StatusOK, asset.Type, asset.Body)
		})
	}
}
