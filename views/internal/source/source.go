// Package source holds the excerpts of this module's own code that the dashboard shows.
//
// catalog.go names them by symbol. A test cuts them out and highlights them into
// excerpts.txt, so the binary needs neither the checkout nor a highlighter.
package source

//go:generate go test -run TestExcerptsAreCurrent -update

import (
	_ "embed"
	"fmt"
	"path"
	"strings"
	"sync"
)

// regenerate is the command that rewrites excerpts.txt.
const regenerate = "go generate ./views/internal/source"

// Ref names code by its directory, so that it may move between a package's files.
type Ref struct {
	Dir string
	// Symbol is Name, Type.Method, one entry of a map as name[Key], or a .lua file.
	Symbol string
}

func (r Ref) String() string { return r.Dir + " " + r.Symbol }

// Name is the symbol without any directory.
func (r Ref) Name() string { return path.Base(r.Symbol) }

// Anchor is the id of the excerpt on the source page.
func (r Ref) Anchor() string { return path.Base(r.Dir) + "." + brackets.Replace(r.Name()) }

var brackets = strings.NewReplacer("[", ".", "]", "")

// isStatement reports whether the symbol is an SQL constant, which is shown as PostgreSQL gets it.
func (r Ref) isStatement() bool {
	return strings.HasSuffix(r.Symbol, "SQL") && r.Symbol != "requireSQL"
}

// Excerpt is a symbol's code with its comment.
type Excerpt struct {
	File string // from the module's root
	HTML string // escaped, with a span around each highlighted token
}

// Listings returns the stored code. Neighbours from one file are joined.
func Listings(refs []Ref) ([]Excerpt, error) {
	var listings []Excerpt
	for _, ref := range refs {
		excerpt, found := excerpts()[ref]
		if !found {
			return nil, fmt.Errorf("no excerpt of %s; run: %s", ref, regenerate)
		}
		if last := len(listings) - 1; last >= 0 && listings[last].File == excerpt.File {
			listings[last].HTML += "\n\n" + excerpt.HTML
		} else {
			listings = append(listings, excerpt)
		}
	}
	return listings, nil
}

//go:embed excerpts.txt
var stored string

// separator begins a line "DIR SYMBOL FILE". Code cannot imitate it, because its ">" would be escaped.
const separator = "\n>>> "

var excerpts = sync.OnceValue(func() map[Ref]Excerpt {
	all := map[Ref]Excerpt{}
	for _, entry := range strings.Split(stored, separator)[1:] {
		heading, html, _ := strings.Cut(entry, "\n")
		if fields := strings.Fields(heading); len(fields) == 3 {
			all[Ref{fields[0], fields[1]}] = Excerpt{fields[2], strings.TrimSuffix(html, "\n")}
		}
	}
	return all
})
