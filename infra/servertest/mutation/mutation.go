// Package mutation runs tests on the project with one piece of its code replaced, to show that they would notice.
package mutation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Mutation replaces text that occurs once in a file. The file itself stays as it is.
type Mutation struct {
	File     string // from the module's root
	Old, New string
}

// Check fails the test if the mutation no longer applies.
func (m Mutation) Check(t *testing.T) { m.apply(t, root(t)) }

// GoTest runs go test from the module's root with the mutation, and returns what it printed.
func (m Mutation) GoTest(t *testing.T, args ...string) string {
	dir := root(t)
	mutated, overlay := filepath.Join(t.TempDir(), filepath.Base(m.File)), filepath.Join(t.TempDir(), "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(dir, m.File): mutated}})
	must(t, err)
	must(t, os.WriteFile(mutated, []byte(m.apply(t, dir)), 0o600))
	must(t, os.WriteFile(overlay, replace, 0o600))

	test := exec.CommandContext(t.Context(), "go", append([]string{"test", "-overlay", overlay}, args...)...)
	test.Dir = dir
	output, _ := test.CombinedOutput() // it is meant to fail, and the caller reads how
	return string(output)
}

func (m Mutation) apply(t *testing.T, root string) string {
	source, err := os.ReadFile(filepath.Join(root, m.File))
	must(t, err)
	if n := strings.Count(string(source), m.Old); n != 1 {
		t.Fatalf("%s has %q %d times; say how to take this out now", m.File, m.Old, n)
	}
	return strings.Replace(string(source), m.Old, m.New, 1)
}

func root(t *testing.T) string {
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	must(t, err)
	return filepath.Dir(strings.TrimSpace(string(goMod)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
