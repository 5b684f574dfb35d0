package main

import (
	"path"
	"testing"
)

// The console is mounted in other people's servers, which must not get the lab with it.
func TestConsoleLinksNoLabCode(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	var visit func(dir, chain string)
	visit = func(dir, chain string) {
		if seen[dir] || !within(dir, "handlers", "views", "domain", "static") {
			return
		}
		seen[dir] = true
		if within(dir, "domain/lab", "domain/drill", "domain/invariant", "domain/check", "views/lab", "views/internal/source") {
			t.Errorf("the console links the lab: %s", chain)
			return
		}
		for name, source := range productFiles(t, dir) {
			if path.Dir(name) == dir {
				for _, imported := range imports(t, name, source) {
					visit(imported, chain+" → "+imported)
				}
			}
		}
	}
	visit("handlers/console", "handlers/console")
	if !seen["views/layout"] || !seen["domain/console"] {
		t.Errorf("the walk reached only %v", seen)
	}
}
