package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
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
