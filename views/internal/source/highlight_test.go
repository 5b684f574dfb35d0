package source

import (
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

var (
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// The module writes SQL in raw strings, with its keywords in capitals.
	sqlKeywords = regexp.MustCompile(`\b[A-Z]{2,}( [A-Z]{2,})*\b`)
)

// highlight uses only the four classes that the style sheet colours, which keeps the stored form readable.
func highlight(t *testing.T, file, code string) string {
	tokens, err := chroma.Tokenise(chroma.Coalesce(lexers.Match(file)), nil, code)
	if err != nil {
		t.Fatal(err)
	}
	var html strings.Builder
	inRawString := false
	for _, token := range tokens {
		text, class := escaper.Replace(token.Value), classOf(token.Type)
		if inRawString = class == "s" && (inRawString || strings.HasPrefix(text, "`")); inRawString {
			text = sqlKeywords.ReplaceAllString(text, "<b>$0</b>")
		}
		if class == "" {
			html.WriteString(text)
			continue
		}
		body := strings.TrimRight(text, "\n")
		html.WriteString("<span class=" + class + ">" + body + "</span>" + text[len(body):])
	}
	return strings.TrimRight(html.String(), "\n")
}

func classOf(kind chroma.TokenType) string {
	switch {
	case kind.InCategory(chroma.Comment):
		return "c"
	case kind.InSubCategory(chroma.LiteralString):
		return "s"
	case kind.InSubCategory(chroma.LiteralNumber), kind == chroma.KeywordConstant:
		return "n"
	case kind.InCategory(chroma.Keyword) && kind != chroma.KeywordType, kind == chroma.OperatorWord:
		return "k"
	}
	return ""
}
