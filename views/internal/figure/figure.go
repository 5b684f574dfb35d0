// Package figure holds the dashboard's fixed drawings. They illustrate the
// protocol; the diagram of a real run is package sequence's.
package figure

import (
	"fmt"
	"math"
	"strings"
)

const lineHeight = 15

// The classes that colour a shape by its layer.
const (
	api          = "layer-api"
	coordination = "layer-coordination"
	database     = "layer-database"
	effect       = "layer-effect"
)

func viewBox(width, height int) string { return fmt.Sprintf("0 0 %d %d", width, height) }

func polyline(points []int) string { return strings.Trim(fmt.Sprint(points), "[]") }

// atTip turns a shape that points right along the last segment. SVG's markers
// would do this, but not in the colour of their line in every browser.
func atTip(points []int) string {
	last := points[len(points)-4:]
	angle := math.Atan2(float64(last[3]-last[1]), float64(last[2]-last[0]))
	return fmt.Sprintf("translate(%d %d) rotate(%.0f)", last[2], last[3], angle*180/math.Pi)
}
