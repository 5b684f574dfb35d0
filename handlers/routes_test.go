package handlers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// everyProfile is each subset of the three profiles, with what it allows.
var everyProfile = []struct {
	list          string
	labOn, unsafe bool
}{
	{"lab", true, false},
	{"lab-unsafe", true, true},
	{"lab,lab-unsafe", true, true},
	{"prod", false, false},
	{"lab,prod", false, false},
	{"prod,lab-unsafe", false, false},
	{"lab,lab-unsafe,prod", false, false},
}

type route struct{ method, path string }

// everyRoute asks the router, so that a new route is tested without being listed.
func everyRoute(t *testing.T) (routes []route) {
	d := start(t, gateOpen)
	defer d.stop()
	for _, r := range d.handler.Routes() {
		path := strings.ReplaceAll(r.Path, ":scenario", "DYNAMIC_TENANT")
		if r.Method == http.MethodPost && strings.HasSuffix(path, "/explore") {
			path += "?view=none" // past the guards, but no further: a search would outlast the request
		}
		routes = append(routes, route{r.Method, path})
	}
	return routes
}

// standing is what decides one visitor's answers.
type standing struct{ stranger, labOn, gateOpen, mayUnsafe, viewer bool }

func (s standing) status(r route) int {
	unsafe := strings.Contains(r.path, "/unsafe/")
	runs := strings.HasPrefix(r.path, "/flow/") || strings.HasPrefix(r.path, "/api/") || r.path == "/paste"
	explores := strings.Contains(r.path, "/explore")
	pasted := strings.Contains(r.path, "/:file")
	drills := strings.HasPrefix(r.path, "/unsafe/drill")
	switch {
	case s.stranger && r.path != "/healthz":
		return http.StatusUnauthorized
	case r.path == "/" && !s.labOn:
		return http.StatusFound
	case unsafe && !s.gateOpen, runs && !s.labOn:
		return http.StatusNotFound
	case unsafe && !s.mayUnsafe, (explores || drills || r.path == "/paste" || r.path == "/console/change") && s.viewer:
		return http.StatusForbidden
	case pasted && s.viewer:
		return http.StatusForbidden
	case pasted: // past the guards, where ":file" is no scenario
		return http.StatusBadRequest
	case r.path == "/sign-in" && s.viewer:
		return http.StatusUnauthorized
	case r.path == "/unsafe/drill/stop", r.path == "/sign-in":
		return http.StatusSeeOther
	case r.method == http.MethodPost && (drills || r.path == "/paste" || r.path == "/console/change"), // they have no form
		strings.HasSuffix(r.path, "?view=none"), r.path == "/unsafe/check":
		return http.StatusBadRequest
	case strings.HasSuffix(r.path, "/restart"), explores && r.method == http.MethodPost:
		return http.StatusSeeOther
	}
	return http.StatusOK
}

func TestEveryRouteUnderEveryGateAndRole(t *testing.T) {
	routes := everyRoute(t)
	for _, profile := range everyProfile {
		for _, s := range []settings{{}, {unsafeEnabled: true}, {workshop: true}, {unsafeEnabled: true, workshop: true}} {
			s.profile = profile.list
			open := profile.unsafe && s.unsafeEnabled
			t.Run(fmt.Sprintf("%s flag=%t workshop=%t", s.profile, s.unsafeEnabled, s.workshop), func(t *testing.T) {
				try := func(d *dashboard, who, credential string, stranger, mayUnsafe bool) {
					t.Run(who, func(t *testing.T) {
						v, before := d.visitor().as(credential), d.worlds.unsafe.Load()
						v.t = t
						want := standing{stranger, profile.labOn, open, mayUnsafe, credential == viewer}
						for _, r := range routes {
							if status := want.status(r); r.method != http.MethodHead || status != http.StatusOK {
								v.send(r.method, r.path, nil).expect(status)
							}
						}
						if ran := d.worlds.unsafe.Load() > before; ran != mayUnsafe {
							t.Errorf("something UNSAFE ran: %t, want %t", ran, mayUnsafe)
						}
					})
				}
				try(start(t, s), "local user", "", false, open)
				s.accounts = true
				d := start(t, s)
				try(d, "stranger", "", true, false)
				try(d, "wrong password", "otto:viewer-s3cret", true, false)
				try(d, "viewer", viewer, false, open && s.workshop)
				try(d, "operator", operator, false, open)
			})
		}
	}
}

func TestEveryAnswerHasTheSecurityHeadersAndNoSecret(t *testing.T) {
	routes := append(everyRoute(t), route{http.MethodGet, "/nowhere"}, route{http.MethodPut, "/flow"})
	d := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true, servers: withPasswords(t)})
	for _, credential := range []string{"", "otto:mistyped-s3cret", viewer, operator} {
		for _, r := range routes {
			reply := d.visitor().as(credential).send(r.method, r.path, nil)
			reply.expectHeader("X-Content-Type-Options", "nosniff").expectHeader("Access-Control-Allow-Origin", "")
			expectStrictPolicy(t, reply)
			expectNoSecret(t, reply.request, fmt.Sprint(reply.header, reply.body))
		}
	}
	expectNoSecret(t, "the log", d.log.String())
}

func expectStrictPolicy(t *testing.T, r reply) {
	t.Helper()
	policy := map[string]string{}
	for directive := range strings.SplitSeq(r.header.Get("Content-Security-Policy"), "; ") {
		name, sources, _ := strings.Cut(directive, " ")
		if policy[name] = sources; sources != "'self'" && sources != "'none'" {
			t.Errorf("%s: the policy allows %q", r.request, directive)
		}
	}
	for _, name := range []string{"default-src", "base-uri", "frame-ancestors"} {
		if policy[name] != "'none'" {
			t.Errorf("%s: %s is %q, want 'none'", r.request, name, policy[name])
		}
	}
}

func TestClosedGateSaysHowToOpenIt(t *testing.T) {
	for _, c := range []struct {
		settings
		missing string
	}{
		{settings{}, "add --profile lab-unsafe --unsafe-enabled"},
		{settings{profile: "lab-unsafe"}, "add --unsafe-enabled"},
		{settings{unsafeEnabled: true}, "add --profile lab-unsafe"},
	} {
		v := start(t, c.settings).visitor()
		v.get("/flow/LEASE_OVERRUN?step=9").expect(http.StatusOK).
			expectText("#safe .verdict", "HELD").
			expectText("#unsafe", "the command that started it, and "+c.missing+".").
			expectCount(`[href^="/unsafe"], #unsafe .row`, 0)
		v.get("/unsafe/flow/LEASE_OVERRUN").expect(http.StatusNotFound).expectText("main", "removed, "+c.missing+".")
		v.post(unsafeRun("LEASE_OVERRUN")).expectProblem(http.StatusNotFound, "removed, "+c.missing)
	}

	v := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true}).visitor().as(viewer)
	v.get("/flow/LEASE_OVERRUN").expectText("#unsafe", "only to operators", "--workshop")
	v.post(unsafeRun("LEASE_OVERRUN")).expectProblem(http.StatusForbidden, "operator", "--workshop")

	v = start(t, settings{profile: "prod", accounts: true}).visitor().as(operator)
	v.get("/flow").expect(http.StatusOK).expectText("main", "turns the lab off")
	v.get("/flow/LEASE_OVERRUN").expect(http.StatusNotFound).expectText("main", "prod turns the lab off")
	v.post(safeRun("LEASE_OVERRUN")).expectProblem(http.StatusNotFound, "prod turns the lab off")
}

func TestNoOtherSpellingGetsAViewerPastTheGate(t *testing.T) {
	d := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true})
	v := d.visitor().as(viewer)
	for path, status := range map[string]int{
		"/flow/LEASE_OVERRUN?view=unsafe":                http.StatusBadRequest,
		"/flow/LEASE_OVERRUN?view=both":                  http.StatusBadRequest,
		"/flow/LEASE_OVERRUN?step=divergence":            http.StatusBadRequest,
		"/flow/LEASE_OVERRUN/run.json?view=unsafe":       http.StatusBadRequest,
		"/flow/LEASE_OVERRUN/diagram.svg?view=both":      http.StatusBadRequest,
		"/flow/LEASE_OVERRUN?mode=unsafe&without=fence":  http.StatusOK,
		"/unsafe/flow/LEASE_OVERRUN/":                    http.StatusForbidden,
		"/flow/../unsafe/flow/LEASE_OVERRUN?view=unsafe": http.StatusNotFound,
	} {
		v.get(path).expect(status)
	}
	v.post(safeRun("LEASE_OVERRUN")+"?mode=unsafe").expectProblem(http.StatusBadRequest, "mode")
	if n := d.worlds.unsafe.Load(); n != 0 {
		t.Errorf("a viewer made %d UNSAFE runs", n)
	}
}

func TestARefusedLinkOffersItsSafeSide(t *testing.T) {
	v := start(t, settings{}).visitor()
	v.get("/unsafe/flow/lease-overrun?step=8&view=unsafe").expect(http.StatusNotFound).
		expectCount(`main a[href="/flow/LEASE_OVERRUN?step=8"]`, 1)
	v.get("/unsafe/flow/LEASE_OVERRUN?step=divergence").expectText("h1", "Behind the gate").
		expectText(`main a[href="/flow/LEASE_OVERRUN?step=9"]`, "played to its end")
	v.htmx("stepper").get("/unsafe/flow/LEASE_OVERRUN?step=3").expectCount(`.notice a[href="/flow/LEASE_OVERRUN?step=3"]`, 1)
	v.get("/flow/LEASE").expect(http.StatusNotFound).expectCount(`main a[href^="/flow/"]`, 15)
}

func TestAViewerIsShownAWayToUnsafe(t *testing.T) {
	t.Parallel()
	const advice = "add --profile lab-unsafe --unsafe-enabled and add --workshop"
	closed := start(t, settings{accounts: true}).visitor().as(viewer)
	closed.get("/flow/LEASE_OVERRUN").expectText("#unsafe", advice).expectText("#health", "viewer vera")
	closed.get(overrun).expectText("main", advice)

	v := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: true}).visitor()
	signIn := v.as(viewer).get(step(2)).expect(http.StatusForbidden).attribute(`main a[href^="/sign-in"]`, "href")
	v.as(viewer).get(signIn).expect(http.StatusUnauthorized).expectHeader("WWW-Authenticate", `Basic realm="jobsafety", charset="UTF-8"`)
	v.as(operator).get(signIn).expectHeader("Location", step(2))
	v.as(operator).get("/").expectText("#health", "operator otto").expectCount(`[href^="/sign-in"]`, 0)
	for _, next := range []string{"//localhost", "http://localhost", "/%5Clocalhost", ""} {
		v.as(operator).get("/sign-in?next="+next).expectHeader("Location", "/")
	}
}
