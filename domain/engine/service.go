package engine

import (
	"slices"
	"strings"
)

// sameService tells another deployment of this service from another service in the same namespace.
// Where it cannot, it says no: an effect that waits is better than one that is misdirected.
func (r Route) sameService(other StoredRoute, releases, all []StoredRoute) bool {
	some := func(is func(StoredRoute) bool) bool { return slices.ContainsFunc(all, is) }
	hadItsAccount := func() bool {
		return r.sameAccount(other.Route) ||
			slices.ContainsFunc(releases, func(o StoredRoute) bool { return o.sameAccount(other.Route) }) ||
			some(func(o StoredRoute) bool { return o.sameAccount(other.Route) && r.sameJobs(o.Route) })
	}
	switch {
	case other.Destination == "", r.sameJobs(other.Route), slices.ContainsFunc(releases, func(o StoredRoute) bool { return o.StoredID == other.StoredID }):
		return true
	case len(r.Jobs) == 0: // without jobs, a configuration belongs to the service that has or had its account
		return r.sameAccount(other.Route) || some(func(o StoredRoute) bool { return o.sameAccount(r) && other.sameJobs(o.Route) })
	case len(other.Jobs) == 0:
		return hadItsAccount()
	case r.Destination == other.Destination && r.Credentials != "" && r.Credentials == other.Credentials: // a release may replace every job
		return !some(func(o StoredRoute) bool { return o.Running && o.sameJobs(other.Route) && o.sameAccount(other.Route) })
	default: // a program that only triggers jobs leaves its effects to one that runs
		return hadItsAccount() && !some(func(o StoredRoute) bool { return o.HasRun && o.sameJobs(other.Route) })
	}
}

// releases follows r's service through any number of deployments.
func (r Route) releases(all []StoredRoute) (found []StoredRoute) {
	rest := slices.Clone(all)
	take := func(belongs func(Route) bool) {
		rest = slices.DeleteFunc(rest, func(o StoredRoute) bool {
			is := belongs(o.Route)
			if is {
				found = append(found, o)
			}
			return is
		})
	}
	take(func(o Route) bool { return r.oneStepFrom(o) || len(r.Jobs) == 0 && r.provenAccount(o) })
	for followed := 0; followed < len(found); { // found grows meanwhile
		take(found[followed].oneStepFrom)
		followed++
	}
	return found
}

// oneStepFrom is true if only the account has changed, or only some of the jobs. It is
// stricter than sameJobs, by which a chain could lead from one service to another.
func (r Route) oneStepFrom(other Route) bool {
	if len(r.Jobs) > 0 && slices.Equal(r.Jobs, other.Jobs) {
		return true
	}
	return r.provenAccount(other) && (len(r.Jobs)+len(other.Jobs) == 0 || r.sharedJobs(other) > 0)
}

// sameJobs takes a shared name for one service. If the accounts differ, one side must have all
// the jobs of the other, since two services may each have a job "cleanup".
func (r Route) sameJobs(other Route) bool {
	shared := r.sharedJobs(other)
	return shared > 0 && (r.sameAccount(other) || shared == min(len(r.Jobs), len(other.Jobs)))
}

func (r Route) sharedJobs(other Route) (shared int) {
	for _, job := range r.Jobs {
		if _, found := slices.BinarySearch(other.Jobs, job); found {
			shared++
		}
	}
	return shared
}

// sameAccount is true unless the destinations differ, or both name an account and those differ.
// Where no account is named, the receiver knows its senders by their signatures.
func (r Route) sameAccount(other Route) bool {
	mine, mySecrets, _ := strings.Cut(r.Credentials, "/")
	theirs, theirSecrets, _ := strings.Cut(other.Credentials, "/")
	switch {
	case r.Destination != other.Destination:
		return false
	case mine != "" && theirs != "":
		return mine == theirs
	case mySecrets == "" || theirSecrets == "":
		return true
	default:
		return slices.ContainsFunc(strings.Fields(mySecrets), func(s string) bool { return slices.Contains(strings.Fields(theirSecrets), s) })
	}
}

// provenAccount is sameAccount without the benefit of the doubt for a side that names none.
func (r Route) provenAccount(other Route) bool {
	mine, mySecrets, _ := strings.Cut(r.Credentials, "/")
	theirs, theirSecrets, _ := strings.Cut(other.Credentials, "/")
	return r.sameAccount(other) && mine == theirs && (mine != "" || (mySecrets == "") == (theirSecrets == ""))
}
