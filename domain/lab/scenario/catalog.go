package scenario

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/jobsafety/jobsafety/domain/input"
)

//go:embed builtin/*.yaml
var builtIn embed.FS

// CoreScenarios is how many scenarios, at the head of the catalog, make the main argument.
const CoreScenarios = 6

// ErrUnknown is matched by the error for a name that is not in the catalog.
var ErrUnknown = errors.New("unknown scenario")

// Catalog is a list of scenarios with distinct names.
type Catalog []*Scenario

// BuiltIn returns the embedded scenarios, in the order of their files.
func BuiltIn() (Catalog, error) {
	files, err := fs.Glob(builtIn, "builtin/*.yaml")
	if err != nil {
		return nil, err
	}
	var catalog Catalog
	for _, file := range files {
		data, err := builtIn.ReadFile(file)
		if err != nil {
			return nil, err
		}
		scenario, err := Parse(file, data)
		if err != nil {
			return nil, err
		}
		catalog = append(catalog, scenario)
	}
	return catalog, nil
}

// BuiltInScenarios is how many scenarios a catalog begins with. The rest are the user's.
var BuiltInScenarios = func() int {
	files, _ := builtIn.ReadDir("builtin") // compiled in
	return len(files)
}()

// maxCatalog bounds a catalog, and so the gallery and the matrix.
const maxCatalog = 100

// With adds a scenario, whose name must be new.
func (c Catalog) With(scenario *Scenario) (Catalog, error) {
	if _, err := c.Find(scenario.Name); err == nil {
		return nil, input.Errorf("there is a scenario %s already; give this one another `name:`", scenario.Name)
	}
	if len(c) == maxCatalog {
		return nil, input.Errorf("a server may have %d scenarios", maxCatalog)
	}
	return append(c, scenario), nil
}

// Names lists the scenarios' names in order.
func (c Catalog) Names() []string {
	names := make([]string, len(c))
	for i, s := range c {
		names[i] = s.Name
	}
	return names
}

// Find takes a name in any letter case, with hyphens or underscores.
func (c Catalog) Find(name string) (*Scenario, error) {
	i := slices.IndexFunc(c, func(s *Scenario) bool { return input.Fold(s.Name) == input.Fold(name) })
	if i < 0 {
		return nil, fmt.Errorf("%w %s; valid: %s", ErrUnknown, input.Quote(name), input.Join(c.Names(), ", "))
	}
	return c[i], nil
}
