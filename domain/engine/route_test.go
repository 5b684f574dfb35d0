package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
)

func TestWhichRoutesAReplicaSendsFor(t *testing.T) {
	route := func(destination, credentials, jobs string) engine.Route {
		return engine.Route{Destination: destination, Credentials: credentials, Jobs: strings.Fields(jobs)}
	}
	never := func(r engine.Route) engine.StoredRoute { return engine.StoredRoute{Route: r, StoredID: r.ID()} }
	stopped := func(r engine.Route) engine.StoredRoute {
		return engine.StoredRoute{Route: r, StoredID: r.ID(), HasRun: true}
	}
	running := func(r engine.Route) engine.StoredRoute {
		return engine.StoredRoute{Route: r, StoredID: r.ID(), HasRun: true, Running: true}
	}
	mine, jobless := route("here", "key", "a b"), route("here", "key", "")
	for name, c := range map[string]struct {
		replica engine.Route
		effects engine.StoredRoute
		sends   bool
	}{
		"a release with other credentials":                   {mine, running(route("here", "old", "a")), true},
		"a release with another URL that runs":               {mine, running(route("there", "key", "a")), false},
		"a release with another URL that has gone":           {mine, stopped(route("there", "key", "a")), true},
		"a release whose jobs are all gone":                  {mine, stopped(route("here", "key", "z")), true},
		"another service":                                    {mine, stopped(route("there", "key", "z")), false},
		"another service that has not started":               {mine, never(route("there", "key", "z")), false},
		"another service's account at this URL":              {mine, stopped(route("here", "other", "z")), false},
		"another service with this type":                     {route("here", "", "a"), stopped(route("here", "", "z")), false},
		"a program that only triggers":                       {route("here", "", "a"), never(route("here", "", "z")), true},
		"schema 7":                                           {mine, never(engine.Route{}), true},
		"a replica without jobs":                             {jobless, stopped(mine), true},
		"a replica without jobs, and another URL":            {jobless, stopped(route("there", "key", "z")), false},
		"a replica without jobs, and another account":        {jobless, stopped(route("here", "other", "z")), false},
		"another service that runs with this account":        {mine, running(route("here", "key", "z")), false},
		"another service with a job of one name":             {mine, stopped(route("there", "key", "a z")), false},
		"the same, running with another account":             {mine, running(route("here", "other", "a z")), false},
		"the same, while it restarts":                        {mine, stopped(route("here", "other", "a z")), false},
		"a web tier that signs with another secret":          {route("here", "/s", "a"), never(route("here", "/t", "")), false},
		"a web tier during a secret's rotation":              {route("here", "/s t", "a"), never(route("here", "/s", "")), true},
		"a release that replaces one job":                    {mine, running(route("here", "key", "a z")), true},
		"a web tier":                                         {mine, never(jobless), true},
		"a web tier that is not given the key":               {mine, never(route("here", "/", "")), true},
		"another service's web tier":                         {mine, never(route("here", "other", "")), false},
		"a release without jobs, and another signing secret": {route("here", "key/new", ""), stopped(route("here", "key/old", "")), true},
	} {
		duties := c.replica.Duties([]engine.StoredRoute{running(c.replica), c.effects})
		if sends := slices.ContainsFunc(duties, func(d engine.Duty) bool { return d.RouteID == c.effects.StoredID && d.Sends }); sends != c.sends {
			t.Errorf("%s: sends is %t", name, sends)
		}
	}
}

func TestAWebTiersEffectsFollowItsServiceToANewURL(t *testing.T) {
	web := engine.StoredRoute{Route: engine.Route{Destination: "old"}, StoredID: "web"}
	triggering := engine.StoredRoute{Route: engine.Route{Destination: "old", Jobs: []string{"export"}}, StoredID: "web"}
	before := engine.StoredRoute{Route: engine.Route{Destination: "old", Jobs: []string{"a"}}, HasRun: true}
	for job, want := range map[string]bool{"a": true, "z": false} {
		for _, tier := range []engine.StoredRoute{web, triggering} {
			duties := engine.Route{Destination: "new", Jobs: []string{job}}.Duties([]engine.StoredRoute{tier, before})
			if sends := slices.Contains(duties, engine.Duty{RouteID: "web", Sends: true}); sends != want {
				t.Errorf("a replica with job %s, a tier with %v: sends is %t", job, tier.Jobs, sends)
			}
		}
	}
}
