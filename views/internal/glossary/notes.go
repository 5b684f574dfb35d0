package glossary

import (
	"bytes"
	"context"
	"io"
	"maps"
	"strings"
	"sync"
	"unicode"

	"github.com/a-h/templ"
	"golang.org/x/net/html"

	"github.com/jobsafety/jobsafety/views/layout"
)

// URL is the address of a name's entry.
func URL(name string) string { return layout.GlossarySection.Path + "#" + Anchor(name) }

// bySpelling finds a word by its name, synonym or plural, in lower case. A code such as RUNNING is in capitals.
var bySpelling = sync.OnceValue(func() map[string]Term {
	terms := map[string]Term{}
	for _, group := range Groups {
		for _, term := range group.Terms {
			for _, name := range []string{term.Name, term.Synonym} {
				if name != "" {
					terms[name], terms[name+"s"], terms[name+"es"] = term, term, term
				}
			}
		}
	}
	return terms
})

func lookUp(spelling string) (Term, bool) {
	if term, found := bySpelling()[spelling]; found {
		return term, true
	}
	term, found := bySpelling()[strings.ToLower(spelling)]
	return term, found
}

// explained holds the addresses of the terms that a page has explained so far.
type explained map[string]bool

type explainedKey struct{}

// NewPage returns the context for a page in which each term gets at most one note.
func NewPage(ctx context.Context) context.Context {
	return context.WithValue(ctx, explainedKey{}, explained{})
}

// Aside returns the context for a part that may stay folded. The rest of the page cannot count on its notes.
func Aside(ctx context.Context) context.Context {
	done := explained{}
	if before, inPage := ctx.Value(explainedKey{}).(explained); inPage {
		maps.Copy(done, before)
	}
	return context.WithValue(ctx, explainedKey{}, done)
}

// WithNotes renders its children, and then a note on each term that they are the page's first to use.
// The terms are found in the rendered text, so the notes cannot fall behind it. A term that the
// text links to the glossary gets no note: the sentence around the link has to explain it.
func WithNotes() templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		var rendered bytes.Buffer
		if err := templ.GetChildren(ctx).Render(templ.ClearChildren(ctx), &rendered); err != nil {
			return err
		}
		if _, err := w.Write(rendered.Bytes()); err != nil {
			return err
		}
		done, inPage := ctx.Value(explainedKey{}).(explained)
		if !inPage {
			done = explained{}
		}
		text, links := readProse(&rendered)
		for _, link := range links {
			done[link] = true
		}
		var fresh []Term
		for _, term := range TermsIn(text) {
			if !done[URL(term.Name)] {
				done[URL(term.Name)], fresh = true, append(fresh, term)
			}
		}
		return notes(fresh).Render(ctx, w)
	})
}

// readProse returns the text and the link targets of markup, without its code listings and notes.
func readProse(markup io.Reader) (text string, links []string) {
	var prose strings.Builder
	skipUntil := ""
	for tokens := html.NewTokenizer(markup); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case skipUntil != "":
			if token.Type == html.EndTagToken && token.Data == skipUntil {
				skipUntil = ""
			}
		case token.Type == html.TextToken:
			prose.WriteString(token.Data)
		case token.Type == html.StartTagToken && (token.Data == "pre" || token.Data == "samp" || token.Data == "aside"):
			skipUntil = token.Data
		case token.Data != "wbr":
			prose.WriteByte(' ')
			for _, attribute := range token.Attr {
				if attribute.Key == "href" {
					links = append(links, attribute.Val)
				}
			}
		}
	}
	return prose.String(), links
}

// TermsIn lists each use of a term in text. Of "leader lease" and "lease", the longer one counts.
func TermsIn(text string) (terms []Term) {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
	for i := 0; i < len(words); i++ {
		if term, found := lookUp(strings.Join(words[i:min(i+2, len(words))], " ")); found {
			terms, i = append(terms, term), i+1
		} else if term, found := lookUp(words[i]); found {
			terms = append(terms, term)
		}
	}
	return terms
}
