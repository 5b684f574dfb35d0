package layout

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"
)

// Query returns the URL's parameters. Unlike Echo, it reports those that it cannot decode.
func Query(c echo.Context) (url.Values, error) {
	query, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, fmt.Sprintf("the query is not validly encoded: %.60q", err))
	}
	return query, nil
}

// Form returns the posted fields. Unlike Echo, it reports those that it cannot decode.
func Form(c echo.Context) (url.Values, error) {
	err := c.Request().ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return nil, Refuse(http.StatusBadRequest, fmt.Sprintf("the form cannot be read: %.60q", err))
	}
	return c.Request().PostForm, err
}
