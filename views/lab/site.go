// Package lab renders the scenario gallery, the stepper, the explorer and the matrix. It is not API.
package lab

import (
	"strings"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/views/layout"
)

// Site adds what the lab's pages need to know.
type Site struct {
	layout.Site
	Gate      gate.Gate
	Catalog   scenario.Catalog
	Workshop  bool // viewers too may pass an open gate
	MayUnsafe bool // the gate is open, and the visitor may pass
}

// GateAdvice lists the changes to this server's command line that would let the visitor run UNSAFE.
func (s Site) GateAdvice() string {
	changes := s.Gate.Missing()
	if !s.Operator && !s.Workshop {
		changes = append(changes, "add --workshop, which lets viewers through")
	}
	return strings.Join(changes, " and ")
}

// LayerNames are the layers as pages call them.
var LayerNames = map[lab.Layer]string{
	lab.API: "API", lab.Coordination: "Coordination", lab.Database: "Database", lab.External: "External effect",
}

// LayerClass sets the CSS variable --layer.
func LayerClass(layer lab.Layer) string { return layerClasses[layer] }

var layerClasses = map[lab.Layer]string{
	lab.API: "layer-api", lab.Coordination: "layer-coordination", lab.Database: "layer-database", lab.External: "layer-effect",
}
