package postgres

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxText bounds the bytes stored of an error or a provider's reply.
const maxText = 4096

// storable makes foreign text fit a text column, which takes neither NUL nor broken UTF-8.
func storable(text string) string {
	text = text[:min(len(text), maxText)]
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// errorText clips last, since escapes make a text longer.
func (b *batch) errorText(text string) string { return storable(b.foreign(text)) }

// foreign escapes an error or a reply for a database that lacks some characters, such as one in LATIN1.
// One such character would fail the statement on every try, and with it the outcomes that share it.
func (b *batch) foreign(text string) string {
	if b.encoding == "UTF8" {
		return text
	}
	var ascii strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			ascii.WriteRune(r)
		} else {
			ascii.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return ascii.String()
}
