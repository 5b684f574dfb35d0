package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

// scenarioArgs are shared by the commands that play a scenario.
type scenarioArgs struct {
	Scenario   string `arg:"" help:"A scenario's name, such as lease-overrun, or a scenario file."`
	FirstToken string `placeholder:"N" help:"Replace the first token that Redis issues."`
	JSON       bool   `help:"Print JSON."`
}

// spec checks everything that can be checked before a server is started.
func (a scenarioArgs) spec(p process, mode gate.Mode) (scenario.Spec, gate.Gate, error) {
	allowed, gateErr := p.gate()
	if gateErr == nil {
		gateErr = allowed.Admit(mode)
	}
	script, scenarioErr := loadScenario(a.Scenario)
	firstToken, tokenErr := scenario.ParseFirstToken(a.FirstToken)
	if err := errors.Join(scenarioErr, tokenErr, gateErr); err != nil {
		return scenario.Spec{}, allowed, err
	}
	return script.Spec(mode, firstToken), allowed, nil
}

// loadScenario prefers a built-in name, so that a stray file cannot shadow one.
func loadScenario(nameOrPath string) (*scenario.Scenario, error) {
	catalog, err := scenario.BuiltIn()
	if err != nil {
		return nil, err
	}
	script, unknown := catalog.Find(nameOrPath)
	if unknown == nil {
		return script, nil
	}
	if _, err := os.Stat(nameOrPath); err != nil && !strings.ContainsAny(nameOrPath, "./") {
		return nil, unknown
	}
	return readScenario(nameOrPath)
}

// loadCatalog is the built-in scenarios, and after them those in dir, if one is given.
func loadCatalog(dir string) (scenario.Catalog, error) {
	catalog, err := scenario.BuiltIn()
	if err != nil || dir == "" {
		return catalog, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("--scenarios needs a folder: %w", err)
	}
	var mistakes []error
	for _, entry := range entries {
		// Hidden files are editors' locks and macOS's metadata.
		name := strings.ToLower(entry.Name())
		if entry.IsDir() || name[0] == '.' || filepath.Ext(name) != ".yaml" && filepath.Ext(name) != ".yml" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if script, err := readScenario(path); err != nil {
			mistakes = append(mistakes, err)
		} else if larger, err := catalog.With(script); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%q: %w", path, err))
		} else {
			catalog = larger
		}
	}
	if mistakes == nil && len(catalog) == scenario.BuiltInScenarios {
		return nil, fmt.Errorf("--scenarios: there is no .yaml or .yml file in %q", dir)
	}
	return catalog, errors.Join(mistakes...)
}

func readScenario(path string) (*scenario.Scenario, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, scenario.MaxFileSize+1))
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the scenario file %q: %w", path, failed.Err)
	}
	return scenario.Parse(path, data)
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
