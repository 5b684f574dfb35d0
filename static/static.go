// Package static embeds the dashboard's styles and scripts, and names each by
// its content so that browsers may keep it for good. It is not API.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"sync"
)

//go:embed css js vendor icon.svg svg.css
var files embed.FS

// Asset is a file as it is served.
type Asset struct {
	Path, Type string
	Body       []byte
}

// Bundle is everything that a page loads.
type Bundle struct{ Style, Htmx, Script, Icon, HtmxLicense Asset }

// All lists the bundle's assets.
func (b Bundle) All() []Asset { return []Asset{b.Style, b.Htmx, b.Script, b.Icon, b.HtmxLicense} }

// Assets returns the bundle. The style sheets are joined in the order of their names.
var Assets = sync.OnceValue(func() Bundle {
	return Bundle{
		Style:       asset("site.css", "text/css; charset=utf-8", read("css/*.css")),
		Htmx:        asset("htmx.js", "text/javascript; charset=utf-8", read("vendor/htmx.min.js")),
		Script:      asset("site.js", "text/javascript; charset=utf-8", read("js/*.js")),
		Icon:        asset("icon.svg", "image/svg+xml", read("icon.svg")),
		HtmxLicense: asset("htmx-license.txt", "text/plain; charset=utf-8", read("vendor/htmx.LICENSE")),
	}
})

// BoardScript steps a recording, and needs no other script.
func BoardScript() string { return string(read("js/*-board.js")) }

// SVGStyle is the downloaded diagram's CSS with the light theme's colours
// written in, because few programs that open an SVG file know CSS variables.
var SVGStyle = sync.OnceValue(func() string {
	values := map[string]string{}
	definitions := regexp.MustCompile(`(--[\w-]+): ([^;]+);`).FindAllSubmatch(read("css/*-tokens.css"), -1)
	for _, definition := range slices.Backward(definitions) { // the light theme comes first, and wins
		values["var("+string(definition[1])+")"] = string(definition[2])
	}
	return regexp.MustCompile(`var\(--[\w-]+\)`).ReplaceAllStringFunc(string(read("svg.css")),
		func(variable string) string { return values[variable] })
})

func read(pattern string) []byte {
	names, _ := fs.Glob(files, pattern) // the patterns are constants, and the files are compiled in
	var joined []byte
	for _, name := range names {
		data, _ := files.ReadFile(name)
		joined = append(joined, data...)
	}
	return joined
}

func asset(name, contentType string, body []byte) Asset {
	sum, extension := sha256.Sum256(body), path.Ext(name)
	return Asset{fmt.Sprintf("/static/%s.%x%s", name[:len(name)-len(extension)], sum[:6], extension), contentType, body}
}
