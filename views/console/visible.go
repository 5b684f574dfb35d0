package console

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/a-h/templ"
)

// showInvisible renders a page with every invisible character in its text spelled out. Otherwise two names could
// look the same, or one could reverse the text after it. Attributes and text areas are sent back, so they stay as they are.
func showInvisible(page templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		var html, shown strings.Builder
		if err := page.Render(ctx, &html); err != nil {
			return err
		}
		// templ escapes angle brackets in text and in attributes, so each one that is left delimits a tag.
		for rest := html.String(); rest != ""; {
			tag, after, _ := strings.Cut(rest, ">")
			text, _, _ := strings.Cut(after, "<")
			rest = after[len(text):]
			if !strings.HasPrefix(tag, "<textarea") {
				text = spellOut(text)
			}
			shown.WriteString(tag + ">" + text)
		}
		_, err := io.WriteString(w, shown.String())
		return err
	})
}

func spellOut(text string) string {
	if !strings.ContainsFunc(text, invisible) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if invisible(r) {
			shown.WriteString(codePoint(r))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func codePoint(r rune) string { return fmt.Sprintf("[%U]", r) }

func invisible(r rune) bool {
	const brailleBlank = '\u2800'
	if r <= '~' {
		return r < ' ' && r != '\n' && r != '\t' && r != '\r'
	}
	return r == brailleBlank || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// spaced spells out the spaces of a name that a browser would drop: those at an end, and those after another.
func spaced(name string) string {
	var shown strings.Builder
	for i, r := range name {
		if r == ' ' && (i == 0 || i == len(name)-1 || name[i-1] == ' ') {
			shown.WriteString(codePoint(r))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
