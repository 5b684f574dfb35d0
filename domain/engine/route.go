package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Route is a provider as one configuration has it. Each effect is stored with the route of
// the client that enqueued it, and that decides which replicas may deliver it.
type Route struct {
	Provider    string
	Destination string   // where its requests go; empty if that is not known
	Credentials string   // fingerprints, as "account/signing secrets"; empty if they are not known
	Jobs        []string // the configuration's, sorted, with their former names

	OnReceipt, OnDeclined bool // the configuration has that callback
}

// ID is the same for equal routes.
func (r Route) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t %t", r.Provider, r.Destination, r.Credentials, r.Jobs, r.OnReceipt, r.OnDeclined))
	return hex.EncodeToString(sum[:10])
}

// Under returns the route with the names under which its jobs are stored, so that a renamed job counts as the same.
func (r Route) Under(storedNames map[string]string) Route {
	jobs := make([]string, len(r.Jobs))
	for i, name := range r.Jobs {
		jobs[i] = cmp.Or(storedNames[name], name)
	}
	slices.Sort(jobs)
	r.Jobs = slices.Compact(jobs)
	return r
}

// StoredRoute is a route of the namespace, and whether replicas have it.
type StoredRoute struct {
	Route
	StoredID        string
	HasRun, Running bool
}

// Duty is what a replica does for the effects of one route.
type Duty struct {
	RouteID string
	Sends   bool // otherwise it only runs their callbacks

	OnReceipt, OnDeclined bool // that callback must run, here or on another replica
}

// Duties says which of a provider's routes a replica with route r serves: those of its own service.
// It sends to another destination than an effect was meant for only if no running replica has that one.
//
// A callback must run if the effect's own route has it, or if a running replica of the service does.
func (r Route) Duties(all []StoredRoute) []Duty {
	releases := r.releases(all)
	ours := slices.DeleteFunc(slices.Clone(all), func(other StoredRoute) bool { return !r.sameService(other, releases, all) })
	running := func(has func(StoredRoute) bool) bool {
		return slices.ContainsFunc(ours, func(o StoredRoute) bool { return o.Running && has(o) })
	}
	onReceipt := r.OnReceipt || running(func(o StoredRoute) bool { return o.OnReceipt })
	onDeclined := r.OnDeclined || running(func(o StoredRoute) bool { return o.OnDeclined })

	duties := make([]Duty, len(ours))
	for i, other := range ours {
		duties[i] = Duty{
			RouteID:   other.StoredID,
			Sends:     other.Destination == r.Destination || !running(func(o StoredRoute) bool { return o.Destination == other.Destination }),
			OnReceipt: onReceipt || other.OnReceipt, OnDeclined: onDeclined || other.OnDeclined,
		}
	}
	return duties
}
