package handlers

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/views"
)

func (f flow) downloadJSON(c echo.Context) error {
	stage, err := f.stage(c)
	if err != nil {
		return err
	}
	attach(c, stage, "json")
	switch stage.Sides {
	case views.BothSides:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Report())
	case views.UnsafeSide:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Unsafe.Report())
	default:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Safe.Report())
	}
}

func (f flow) downloadSVG(c echo.Context) error {
	stage, err := f.stage(c)
	if err != nil {
		return err
	}
	attach(c, stage, "svg")
	return renderAs(c, http.StatusOK, "image/svg+xml", views.DiagramFile(stage))
}

func attach(c echo.Context, stage views.Stage, extension string) {
	c.Response().Header().Set(echo.HeaderContentDisposition,
		fmt.Sprintf(`attachment; filename="%s-%s-step-%d.%s"`, fileName(stage.Scenario), stage.Sides, stage.Step, extension))
}

// downloadFile needs no run: the link holds all that the file does.
func (f flow) downloadFile(c echo.Context) error {
	place, err := f.place(c)
	if err != nil {
		return err
	}
	if len(place.Moves) == 0 {
		return lab.InputError("there is no move to save yet")
	}
	saved := place.AsScenario()
	c.Response().Header().Set(echo.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="%s.yaml"`, fileName(saved)))
	return send(c, http.StatusOK, "application/yaml", []byte(saved.Format()))
}

// fileName needs no escaping: a scenario's name is letters, digits and underscores.
func fileName(s *lab.Scenario) string { return strings.ReplaceAll(strings.ToLower(s.Name), "_", "-") }
