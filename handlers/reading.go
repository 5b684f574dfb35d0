package handlers

import "github.com/labstack/echo/v4"

// readingRoutes are the sections that run nothing, and so are served under every profile.
func (s *server) readingRoutes(e *echo.Echo) {
	get(e, "/", s.gallery)
}
