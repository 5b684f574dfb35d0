package handlers_test

import (
	"net/http"
	"testing"
)

func TestUnsafeNeedsProfileAndFlag(t *testing.T) {
	for _, c := range []struct {
		profile       string
		unsafeEnabled bool
		status        int
	}{
		{"lab", false, http.StatusNotFound},
		{"lab", true, http.StatusNotFound},             // the flag alone
		{"lab-unsafe", false, http.StatusNotFound},     // the profile alone
		{"lab-unsafe,prod", true, http.StatusNotFound}, // prod overrules both
		{"lab-unsafe", true, http.StatusOK},
	} {
		dashboard := start(t, settings{profile: c.profile, unsafeEnabled: c.unsafeEnabled})
		reply := dashboard.visitor().post("/api/job-safety/unsafe/scenarios/LEASE_OVERRUN/run")
		if reply.status != c.status {
			t.Errorf("profile %s, flag %t: status %d, want %d", c.profile, c.unsafeEnabled, reply.status, c.status)
		}
	}
}
