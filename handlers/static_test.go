package handlers_test

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
)

// assets lists what a browser fetches for a page, each once.
func (r reply) assets() map[string]bool {
	paths := map[string]bool{}
	r.find("link[href], [src]").Each(func(_ int, element *goquery.Selection) {
		paths[element.AttrOr("href", element.AttrOr("src", ""))] = true
	})
	if len(paths) == 0 {
		r.t.Fatalf("%s loads nothing", r.request)
	}
	return paths
}

func TestFirstLoadIsUnder150KB(t *testing.T) {
	v := start(t, gateOpen).visitor()
	compressed := v.with("Accept-Encoding", "gzip") // asked for by hand, so it stays compressed
	for _, page := range append([]string{step(8)}, sectionPaths...) {
		size := len(compressed.get(page).expect(http.StatusOK).expectHeader("Content-Encoding", "gzip").body)
		for asset := range v.get(page).assets() {
			size += len(compressed.get(asset).expect(http.StatusOK).body)
		}
		t.Logf("%s: %d bytes", page, size)
		if size >= 150_000 {
			t.Errorf("%s takes %d bytes", page, size)
		}
	}
}

func TestStaticFilesAreCachedByTheirHash(t *testing.T) {
	v := start(t, settings{}).visitor()
	for asset := range v.get("/").assets() {
		file := v.get(asset).expect(http.StatusOK).expectHeader("Cache-Control", "max-age=31536000, immutable").expectHeader("Vary", "Accept-Encoding")
		hash := fmt.Sprintf("%.6x", sha256.Sum256([]byte(file.body)))
		if !strings.Contains(asset, hash) {
			t.Fatalf("%s is not named by its content, whose hash is %s", asset, hash)
		}
		v.get(strings.Replace(asset, hash, "000000000000", 1)).expect(http.StatusNotFound).expectHeader("Cache-Control", "no-store")
	}
}

func TestCompressionIsOnlyForThoseWhoAcceptIt(t *testing.T) {
	v := start(t, settings{}).visitor()
	for _, path := range []string{"/problem", v.get("/").attribute("script", "src")} {
		plain := v.with("Accept-Encoding", "identity").get(path).expect(http.StatusOK).expectHeader("Content-Encoding", "")
		for _, refusing := range []string{"br", "gzip;q=0", "br, gzip; q=0.0"} {
			v.with("Accept-Encoding", refusing).get(path).expectHeader("Content-Encoding", "")
		}
		for _, accepting := range []string{"gzip", "br, gzip;q=0.5", "deflate,gzip;q=1.0"} {
			packed := v.with("Accept-Encoding", accepting).get(path).expectHeader("Content-Encoding", "gzip")
			unpacked := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(packed.body)))(t)))(t)
			expectEqual(t, path, string(unpacked), plain.body)
		}
		v.send(http.MethodHead, path, nil).expect(http.StatusOK).expectHeader("Content-Type", plain.header.Get("Content-Type"))
	}
}
