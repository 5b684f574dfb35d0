package layout

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// Role is what a person may do. A viewer reads and makes SAFE runs; an operator does everything.
type Role int

// The roles, in rising order.
const (
	Nobody Role = iota
	Viewer
	Operator
)

// Person is who made a request. The local user of a server without credentials has no name.
type Person struct {
	Name string
	Role Role
}

const personKey = "person"

// SetPerson records who made the request.
func SetPerson(c echo.Context, p Person) { c.Set(personKey, p) }

// PersonOf returns what SetPerson recorded.
func PersonOf(c echo.Context) Person {
	p, _ := c.Get(personKey).(Person)
	return p
}

// RequireOperator refuses everybody else.
func RequireOperator(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if PersonOf(c).Role != Operator {
			return Refuse(http.StatusForbidden, "this needs an operator")
		}
		return next(c)
	}
}
