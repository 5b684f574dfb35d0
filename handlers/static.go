package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/static"
)

func staticRoutes(e *echo.Echo) {
	for _, asset := range static.Assets().All() {
		get(e, asset.Path, func(c echo.Context) error {
			c.Response().Header().Set(echo.HeaderCacheControl, "max-age=31536000, immutable") // the path changes with the content
			if negotiateGzip(c) {
				return c.Blob(http.StatusOK, asset.Type, asset.Gzipped)
			}
			return c.Blob(http.StatusOK, asset.Type, asset.Body)
		})
	}
}
