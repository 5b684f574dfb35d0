package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// scenarioArgs are shared by the commands that play a scenario.
type scenarioArgs struct {
	Scenario   string `arg:"" help:"A scenario's name, such as lease-overrun, or a scenario file."`
	FirstToken string `placeholder:"N" help:"Replace the first token that Redis issues."`
	JSON       bool   `help:"Print JSON."`
}

// spec checks everything that can be checked before a server is started.
func (a scenarioArgs) spec(p process, mode lab.Mode) (lab.Spec, lab.Gate, error) {
	gate, gateErr := p.gate()
	if gateErr == nil {
		gateErr = gate.Admit(mode)
	}
	scenario, scenarioErr := loadScenario(a.Scenario)
	firstToken, tokenErr := lab.ParseFirstToken(a.FirstToken)
	if err := errors.Join(scenarioErr, tokenErr, gateErr); err != nil {
		return lab.Spec{}, gate, err
	}
	return scenario.Spec(mode, firstToken), gate, nil
}

// loadScenario prefers a built-in name, so that a stray file cannot shadow one.
func loadScenario(nameOrPath string) (*lab.Scenario, error) {
	catalog, err := lab.BuiltIn()
	if err != nil {
		return nil, err
	}
	scenario, unknown := catalog.Find(nameOrPath)
	if unknown == nil {
		return scenario, nil
	}
	if _, err := os.Stat(nameOrPath); err != nil && !strings.ContainsAny(nameOrPath, "./") {
		return nil, unknown
	}
	return readScenario(nameOrPath)
}

// loadCatalog is the built-in scenarios, and after them those in dir, if one is given.
func loadCatalog(dir string) (lab.Catalog, error) {
	catalog, err := lab.BuiltIn()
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
		if scenario, err := readScenario(path); err != nil {
			mistakes = append(mistakes, err)
		} else if larger, err := catalog.With(scenario); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%q: %w", path, err))
		} else {
			catalog = larger
		}
	}
	if mistakes == nil && len(catalog) == lab.BuiltInScenarios {
		return nil, fmt.Errorf("--scenarios: there is no .yaml or .yml file in %q", dir)
	}
	return catalog, errors.Join(mistakes...)
}

func readScenario(path string) (*lab.Scenario, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, lab.MaxFileSize+1))
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the scenario file %q: %w", path, failed.Err)
	}
	return lab.Parse(path, data)
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
