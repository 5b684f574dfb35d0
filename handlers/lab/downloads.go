package lab

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/lab"
)

func (f stepperRoutes) downloadJSON(c echo.Context) error {
	shown, err := f.load(c)
	if err != nil {
		return err
	}
	attach(c, shown, "json")
	switch shown.Sides {
	case view.BothSides:
		return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, shown.Runs.Report())
	case view.UnsafeSide:
		return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, narrate.ReportOf(shown.Runs.Unsafe))
	default:
		return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, narrate.ReportOf(shown.Runs.Safe))
	}
}

func (f stepperRoutes) downloadSVG(c echo.Context) error {
	shown, err := f.load(c)
	if err != nil {
		return err
	}
	attach(c, shown, "svg")
	return layout.RenderAs(c, http.StatusOK, "image/svg+xml", view.DiagramFile(shown))
}

func attach(c echo.Context, shown view.StepperView, extension string) {
	c.Response().Header().Set(echo.HeaderContentDisposition,
		fmt.Sprintf(`attachment; filename="%s-%s-step-%d.%s"`, fileName(shown.Scenario), shown.Sides, shown.Step, extension))
}

// downloadFile needs no run: the link holds all that the file does.
func (f stepperRoutes) downloadFile(c echo.Context) error {
	link, err := f.link(c)
	if err != nil {
		return err
	}
	if len(link.Moves) == 0 {
		return input.Error("there is no move to save yet")
	}
	saved := link.AsScenario()
	c.Response().Header().Set(echo.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="%s.yaml"`, fileName(saved)))
	return c.Blob(http.StatusOK, "application/yaml", []byte(saved.Format()))
}

// fileName needs no escaping: a scenario's name is letters, digits and underscores.
func fileName(s *scenario.Scenario) string {
	return strings.ReplaceAll(strings.ToLower(s.Name), "_", "-")
}
