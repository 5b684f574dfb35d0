package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// gateSetting gives the gate its profile and flags, and returns those that belong on the command line.
type gateSetting func(t *testing.T, profile string, unsafeEnabled, workshop bool) (args []string)

func byFlags(_ *testing.T, profile string, unsafeEnabled, workshop bool) (args []string) {
	for flag, given := range map[string]bool{"--profile=" + profile: profile != "", "--unsafe-enabled": unsafeEnabled, "--workshop": workshop} {
		if given {
			args = append(args, flag)
		}
	}
	return args
}

func byVariables(t *testing.T, profile string, unsafeEnabled, workshop bool) []string {
	t.Setenv("JOBSAFETY_PROFILE", profile)
	t.Setenv("JOBSAFETY_UNSAFE_ENABLED", strconv.FormatBool(unsafeEnabled))
	t.Setenv("JOBSAFETY_WORKSHOP", strconv.FormatBool(workshop))
	return nil
}

func TestEveryCommandUnderEveryGateSetByFlags(t *testing.T) {
	t.Parallel()
	underEveryGate(t, byFlags)
}

func TestEveryCommandUnderEveryGateSetByVariables(t *testing.T) { underEveryGate(t, byVariables) }

func underEveryGate(t *testing.T, set gateSetting) {
	servers := at(servertest.Shared(t).DatabaseURL, servertest.Shared(t).RedisURL)
	for _, profile := range []string{"", "lab", "lab-unsafe", "lab,lab-unsafe", "prod", "lab,prod", "prod,lab-unsafe", "lab,lab-unsafe,prod"} {
		for _, enabled := range []bool{false, true} {
			t.Run(fmt.Sprintf("profile=%s flag=%t", profile, enabled), func(t *testing.T) {
				prod := strings.Contains(profile, "prod")
				lacks := map[string]bool{
					"remove prod": prod, "--profile lab-unsafe": !strings.Contains(profile, "lab-unsafe"), "--unsafe-enabled": !enabled,
				}
				open := !prod && enabled && strings.Contains(profile, "lab-unsafe")
				expectGateInTerminal(t, append(set(t, profile, enabled, true), servers...), prod, open, lacks) // --workshop opens nothing
				for _, workshop := range []bool{false, true} {
					expectGateOverHTTP(t, append(set(t, profile, enabled, workshop), servers...), prod, open, workshop)
				}
			})
		}
	}
}

func expectGateInTerminal(t *testing.T, gate []string, prod, open bool, lacks map[string]bool) {
	command := func(args ...string) result { return jobsafety(t, slices.Concat(args, gate)...) }
	if safe := command("run", "dynamic-tenant"); prod {
		safe.expectFailure("prod turns the lab off")
	} else {
		safe.expect(0, "HELD")
	}
	unsafe, diff := command("run", "dynamic-tenant", "--mode", "unsafe"), command("diff", "dynamic-tenant")
	if open {
		unsafe.expect(1, "VIOLATED")
		diff.expect(0, "HELD", "VIOLATED")
		return
	}
	for _, refused := range []result{unsafe, diff} {
		refused.expectFailure("the gate is closed")
		for advice, needed := range lacks {
			if strings.Contains(refused.stderr, advice) != needed {
				t.Errorf("%q says %q; that it names %q should be %t", refused.args, refused.stderr, advice, needed)
			}
		}
	}
}

func expectGateOverHTTP(t *testing.T, gate []string, prod, open, workshop bool) {
	const viewer, operator = "vera:s3cret-v", "otto:s3cret-o"
	safe, asViewer, asOperator := http.StatusOK, http.StatusNotFound, http.StatusNotFound
	switch {
	case prod:
		safe = http.StatusNotFound
	case open && workshop:
		asViewer, asOperator = http.StatusOK, http.StatusOK
	case open:
		asViewer, asOperator = http.StatusForbidden, http.StatusOK
	}
	server := begin(t, append([]string{"serve", anyPort, "--viewer", viewer, "--operator", operator}, gate...)...).ready()
	server.expectStatus("GET /flow", viewer, http.StatusOK)
	server.expectStatus("GET /flow/DYNAMIC_TENANT", viewer, safe)
	server.expectStatus(unsafeRun, "", http.StatusUnauthorized)
	server.expectStatus(unsafeRun, viewer, asViewer)
	server.expectStatus(unsafeRun, operator, asOperator)
	ended := server.interrupt().expect(0)
	ended.expectNoSecret()
	if strings.Contains(ended.stderr, "the gate is closed") == open {
		t.Errorf("with the gate open=%t, serve said %q", open, ended.stderr)
	}
}

func TestFlagOverridesItsVariable(t *testing.T) {
	useSharedServers(t)
	byVariables(t, "lab-unsafe", true, false)
	jobsafety(t, "diff", "dynamic-tenant", "--unsafe-enabled=false").expectFailure("add --unsafe-enabled")
	jobsafety(t, "diff", "dynamic-tenant", "--profile", "lab").expectFailure("add --profile lab-unsafe")
	jobsafety(t, "diff", "dynamic-tenant", "--profile", "prod", "--profile", "lab-unsafe").expectFailure("remove prod")

	t.Setenv("JOBSAFETY_OPERATOR", "old:password")
	server := begin(t, "serve", anyPort, "--operator", "new:password").ready()
	server.expectStatus("GET /flow", "new:password", http.StatusOK)
	server.expectStatus("GET /flow", "old:password", http.StatusUnauthorized)
}

func TestEmptyVariableIsAnUnsetOne(t *testing.T) {
	emptyAll := func() {
		for _, flag := range everyFlag() {
			for _, name := range flag.Envs {
				t.Setenv(name, "")
			}
		}
		useSharedServers(t)
	}
	emptyAll()
	jobsafety(t, "run", "lease-overrun").expect(0, "SAFE", "token 41", "HELD")
	emptyAll()
	jobsafety(t, "diff", "lease-overrun").expectFailure("the gate is closed")
	emptyAll()
	server := begin(t, "serve", anyPort).ready()
	server.expectStatus(safeRun, "", http.StatusOK)
	server.expectStatus(unsafeRun, "", http.StatusNotFound)
}

func TestMistypedGateSettingIsAnError(t *testing.T) {
	jobsafety(t, "run", "lease-overrun", "--profile", "lab,production").expectFailure(`"production"`, "lab, lab-unsafe, prod")
	t.Setenv("JOBSAFETY_UNSAFE_ENABLED", "maybe")
	jobsafety(t, "serve", anyPort).expectFailure("JOBSAFETY_UNSAFE_ENABLED", "maybe")
}
