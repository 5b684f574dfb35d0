package handlers_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/handlers"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

// withPasswords puts one in each URL of the shared servers. Neither server asks for it.
func withPasswords(t *testing.T) *localserver.Servers {
	shared := servertest.Shared(t)
	return &localserver.Servers{
		DatabaseURL: shared.DatabaseURL + "&password=postgres-s3cret",
		RedisURL:    strings.Replace(shared.RedisURL, "unix://", "unix://default:redis-s3cret@", 1),
	}
}

func expectNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if before, _, found := strings.Cut(text, "s3cret"); found {
		t.Errorf("%s has a secret after %q", where, before[max(0, len(before)-80):])
	}
}

func TestWrongCredentialsGetAChallengeAndNothingElse(t *testing.T) {
	v := start(t, settings{accounts: true}).visitor()
	for _, stranger := range []visitor{
		v, v.as(":"), v.as("otto:"), v.as("otto:operator s3cret"), v.as(operator + " "), v.as("OTTO" + operator[4:]),
		v.as("nobody:viewer-s3cret"), v.with("Authorization", "Basic !"), v.with("Authorization", "Bearer "+operator),
	} {
		page := stranger.get("/").expect(http.StatusUnauthorized).expectHeader("WWW-Authenticate", `Basic realm="jobsafety", charset="UTF-8"`)
		if page.body != "Sign in with a viewer's or an operator's name and password.\n" {
			t.Errorf("a stranger is told %q", page.body)
		}
		stranger.post(safeRun("LEASE_OVERRUN")).expectProblem(http.StatusUnauthorized, "sign in")
		stranger.get("/nowhere").expect(http.StatusUnauthorized)
		stranger.get("/healthz").expect(http.StatusOK, "ok")
	}
}

func TestBadAccountsAreRefusedWithoutBeingRepeated(t *testing.T) {
	var access handlers.Access
	check(t, access.Add(handlers.Viewer, viewer))
	for _, credential := range []string{"", "s3cret", "s3cret:", ":s3cret", "vera:another-s3cret"} {
		err := access.Add(handlers.Operator, credential)
		if err == nil {
			t.Fatalf("%q was accepted", credential)
		}
		expectNoSecret(t, "the error", err.Error())
	}
}

func TestWithoutCredentialsOnlyTheLocalUserIsServed(t *testing.T) {
	d := start(t, gateOpen)
	v := d.visitor()
	for _, host := range []string{"localhost", "LOCALHOST:8080", "127.0.0.1:1", "127.8.9.10", "[::1]:8080"} {
		v.with("Host", host).get("/flow").expect(http.StatusOK)
	}
	for _, header := range [][2]string{
		{"Host", "lab.example"}, {"Host", "localhost.example:8080"}, {"Host", "127.0.0.1.example"}, {"Host", "0.0.0.0:8080"},
		{"X-Forwarded-For", "127.0.0.1"}, {"X-Forwarded-Host", "localhost"}, {"x-forwarded-proto", ""},
		{"Forwarded", "for=127.0.0.1"}, {"X-Real-IP", "127.0.0.1"}, {"Via", "1.1 proxy"},
	} {
		outsider := v.with(header[0], header[1])
		outsider.get("/unsafe/flow/LEASE_OVERRUN").expect(http.StatusForbidden, "--operator").expectCount("nav", 0)
		outsider.post(unsafeRun("LEASE_OVERRUN")).expectProblem(http.StatusForbidden, "--operator")
	}
	if n := d.worlds.opened.Load(); n != 0 {
		t.Errorf("refused requests made %d runs", n)
	}
}

func TestWithCredentialsAProxyMayStandInFront(t *testing.T) {
	proxied := start(t, settings{accounts: true}).visitor().as(viewer).
		with("Host", "lab.example").with("X-Forwarded-For", "192.0.2.1").with("X-Forwarded-Proto", "https")
	cookie := must(http.ParseSetCookie(proxied.get("/flow/LEASE_OVERRUN").expect(http.StatusOK).header.Get("Set-Cookie")))(t)
	if !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v, want Secure, HttpOnly and SameSite=Lax", cookie)
	}
	proxied.with("Origin", "https://lab.example").post(safeRun("DYNAMIC_TENANT")).expect(http.StatusOK)
}

func TestAnotherSiteMayLinkButNotWriteOrEmbed(t *testing.T) {
	routes := everyRoute(t)
	for _, accounts := range []bool{false, true} {
		d := start(t, settings{profile: "lab-unsafe", unsafeEnabled: true, accounts: accounts})
		v := d.visitor().as(operator)
		for _, foreign := range []visitor{
			v.with("Origin", "https://other.example"), v.with("Origin", "null"), v.with("Origin", "http://127.0.0.1:1"),
			v.with("Sec-Fetch-Site", "same-site"), v.with("Sec-Fetch-Site", "cross-site").with("Sec-Fetch-Dest", "document"),
		} {
			for _, r := range routes {
				if r.method == http.MethodPost {
					foreign.post(r.path).expect(http.StatusForbidden, "origin requests are refused")
				}
			}
		}
		linked := v.with("Sec-Fetch-Site", "cross-site")
		for _, embedded := range []string{"image", "iframe", "empty"} {
			linked.with("Sec-Fetch-Dest", embedded).get("/unsafe/flow/LEASE_OVERRUN/diagram.svg?step=9").expect(http.StatusForbidden)
		}
		if n := d.worlds.opened.Load(); n != 0 {
			t.Errorf("refused requests made %d runs", n)
		}
		linked.with("Sec-Fetch-Dest", "document").get("/unsafe/flow/LEASE_OVERRUN?step=1").expect(http.StatusOK)
		v.with("Origin", d.server.URL).with("Sec-Fetch-Site", "same-origin").post(safeRun("DYNAMIC_TENANT")).expect(http.StatusOK)
	}
}

func TestUnexpectedFailuresGoToTheLogOnly(t *testing.T) {
	d := start(t, settings{accounts: true})
	v := d.visitor().as(operator)
	var failing func() error
	failing = func() error { // the stepper replays once before it gives up
		d.worlds.onNextOpen(failing)
		return errors.New("a detail of the servers")
	}
	for cause, hook := range map[string]func() error{
		"a detail of the servers": failing,
		"a detail of the code":    func() error { panic("a detail of the code") },
	} {
		d.worlds.onNextOpen(hook)
		reply := v.post(safeRun("LEASE_OVERRUN")).expectProblem(http.StatusInternalServerError, "log")
		if strings.Contains(reply.body, cause) || !strings.Contains(d.log.String(), cause) {
			t.Errorf("%q belongs in the log and not in the answer %s", cause, reply.body)
		}
	}
	expectNoSecret(t, "the log", d.log.String())
}
