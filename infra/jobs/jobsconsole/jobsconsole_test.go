package jobsconsole_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/infra/consolestore/consoletest"
	"github.com/jobsafety/jobsafety/infra/jobs/jobsconsole"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// byHeader is a service's login.
func byHeader(r *http.Request) (string, jobsconsole.Role) {
	roles := map[string]jobsconsole.Role{"Ada Ö": jobsconsole.Operator, " ": jobsconsole.Operator, "vera": jobsconsole.Viewer, "odd": 7}
	return r.Header.Get("User"), roles[r.Header.Get("User")]
}

// ask sends form if there is one. headers are names and values in turn.
func ask(t *testing.T, h http.Handler, address string, form url.Values, want int, headers ...string) (*goquery.Document, http.Header) {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://shop.example"+address, strings.NewReader(form.Encode()))
	if r.Header.Set("User", "Ada Ö"); form != nil {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	w := httptest.NewRecorder()
	if h.ServeHTTP(w, r); w.Code != want {
		t.Fatalf("%s %s: status %d, want %d: %.3000s", r.Method, address, w.Code, want, w.Body)
	}
	page, err := goquery.NewDocumentFromReader(w.Body)
	check(t, err)
	return page, w.Header()
}

func TestEveryAddressStaysBelowThePrefix(t *testing.T) {
	t.Parallel()
	s := consoletest.Start(t, consoletest.Database(t))
	s.HaveABadNight()
	for _, c := range []struct {
		prefix, below string
		stripped      bool
	}{{"/admin/jobs", "/admin/jobs/", false}, {"/a b/:ü/*/", "/a%20b/:%C3%BC/%2A/", false}, {"/ops", "/ops/", true}, {"", "/", false}} {
		h, err := jobsconsole.New(s.Pool, s.Redis, jobsconsole.Options{Prefix: c.prefix, Identify: byHeader})
		check(t, err)
		if c.stripped {
			h = http.StripPrefix(c.prefix, h)
		}
		missing, _ := ask(t, h, c.below+"problem", nil, http.StatusNotFound)
		seen := map[string]bool{} // one page of each kind
		for pages := []*goquery.Document{missing}; len(pages) > 0; pages = pages[1:] {
			if strings.Contains(pages[0].Find("title, header").Text(), "Lab") {
				t.Error("the mounted console speaks of a lab")
			}
			for _, attribute := range []string{"href", "src", "action", "hx-get"} {
				for _, element := range pages[0].Find("[" + attribute + "]").EachIter() {
					address, _, _ := strings.Cut(element.AttrOr(attribute, ""), "#")
					kind, _, _ := strings.Cut(address, "?")
					if address != "" && !strings.HasPrefix(address, c.below) {
						t.Fatalf("%s is not below %s", address, c.below)
					}
					if address != "" && !seen[kind] && (attribute == "href" || attribute == "src") {
						page, _ := ask(t, h, address, nil, http.StatusOK)
						seen[kind], pages = true, append(pages, page)
					}
				}
			}
		}
		if !seen[c.below+"replicas"] || !seen[c.below+"change"] || !seen[c.below+"job"] {
			t.Errorf("the crawl reached only %v", seen)
		}
		ask(t, h, c.below+"health", nil, http.StatusOK)
	}
}

func TestAPrefixMayHaveTheNameOfAPage(t *testing.T) {
	t.Parallel()
	s := consoletest.Start(t, consoletest.Database(t))
	h, err := jobsconsole.New(s.Pool, s.Redis, jobsconsole.Options{Prefix: "/outbox", Identify: byHeader})
	check(t, err)
	for _, mounted := range []http.Handler{h, http.StripPrefix("/outbox", h)} {
		if page, _ := ask(t, mounted, "/outbox/outbox", nil, http.StatusOK); !strings.Contains(page.Find("title").Text(), "Outbox") {
			t.Errorf("the page is %q", page.Find("title").Text())
		}
	}
}

// The pool is as awkward as a service's can be: one connection, no prepared statements, and another style of date.
func TestAChangeNeedsTheCallersOperatorAndThisSite(t *testing.T) {
	t.Parallel()
	s := consoletest.Start(t, consoletest.Database(t))
	config := s.Pool.Config()
	config.MaxConns, config.ConnConfig.DefaultQueryExecMode = 1, pgx.QueryExecModeExec
	config.ConnConfig.RuntimeParams["DateStyle"] = "SQL, DMY"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	check(t, err)
	defer pool.Close()
	h, err := jobsconsole.New(pool, s.Redis, jobsconsole.Options{Prefix: "/admin/jobs", Identify: byHeader})
	check(t, err)

	for _, stranger := range []string{"", "odd", " "} {
		ask(t, h, "/admin/jobs", nil, http.StatusForbidden, "User", stranger)
	}
	for _, page := range []string{"", "/job?name=pulse", "/job?name=invoice", "/replicas", "/providers", "/executions"} {
		ask(t, h, "/admin/jobs"+page, nil, http.StatusOK, "User", "vera")
	}
	page, _ := ask(t, h, "/admin/jobs/change?action=pause&subject=pulse", nil, http.StatusOK)
	action, form := page.Find("#confirm").AttrOr("action", ""), url.Values{"reason": {"a test"}}
	for _, input := range page.Find("#confirm input").EachIter() {
		form.Set(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	ask(t, h, action, form, http.StatusForbidden, "User", "vera")
	ask(t, h, action, form, http.StatusForbidden, "Sec-Fetch-Site", "cross-site")
	ask(t, h, action, form, http.StatusForbidden, "Origin", "https://other.example")
	if n := s.Count(`SELECT count(*) FROM jobsafety.audit_log WHERE namespace = $1`); n != 0 {
		t.Fatalf("%d changes were made by requests that were refused", n)
	}
	_, header := ask(t, h, action, form, http.StatusSeeOther, "Origin", "https://shop.example")
	if done, _ := ask(t, h, header.Get("Location"), nil, http.StatusOK); !strings.Contains(done.Find("#done").Text(), "under Ada Ö") {
		t.Errorf("the change is announced as %q", done.Find("#done").Text())
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := consoletest.New(t, servertest.Shared(t))
	refused := func(want string, pool *pgxpool.Pool, rdb *redis.Client, options jobsconsole.Options) {
		t.Helper()
		if _, err := jobsconsole.New(pool, rdb, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error about %s", options, err, want)
		}
	}
	refused("pool", nil, s.Redis, jobsconsole.Options{Identify: byHeader})
	refused("Redis", s.Pool, nil, jobsconsole.Options{Identify: byHeader})
	refused("Identify", s.Pool, s.Redis, jobsconsole.Options{})
	for _, prefix := range []string{"admin", "//", "//host/jobs", "/a/../b", "/jobs?x", `/\host`, "https://shop.example/jobs"} {
		refused("Prefix", s.Pool, s.Redis, jobsconsole.Options{Prefix: prefix, Identify: byHeader})
	}
}
