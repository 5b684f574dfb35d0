package jobsconsole

import (
	"context"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/handlers/layout"
)

type personKey struct{}

func withPerson(ctx context.Context, name string, role Role) context.Context {
	// PostgreSQL takes neither NUL nor broken UTF-8 into the audit log.
	name = strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", "\uFFFD"), "\uFFFD")
	roles := map[Role]layout.Role{Viewer: layout.Viewer, Operator: layout.Operator}
	return context.WithValue(ctx, personKey{}, layout.Person{Name: name, Role: roles[role]})
}

func admit(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		person, _ := c.Request().Context().Value(personKey{}).(layout.Person)
		switch {
		case person.Role == layout.Nobody:
			return layout.Refuse(http.StatusForbidden, "sign in to this service as someone who may use the console")
		case person.Role == layout.Operator && strings.TrimSpace(person.Name) == "":
			return layout.Refuse(http.StatusForbidden, "an operator needs a name for the audit log, and Identify gave none")
		}
		layout.SetPerson(c, person)
		return next(c)
	}
}
