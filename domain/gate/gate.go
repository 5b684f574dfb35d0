// Package gate decides whether the lab may run, and whether a safeguard may be removed. It is not API.
package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Profile is a set of features that a process offers.
type Profile string

// ProfileProd turns the whole lab off, whatever else is listed.
const (
	ProfileLab       Profile = "lab"
	ProfileLabUnsafe Profile = "lab-unsafe"
	ProfileProd      Profile = "prod"
)

// ErrClosed is matched by every refusal of the gate.
var ErrClosed = errors.New("the gate is closed")

// Gate decides what may run. Removing a safeguard takes two keys, so that no
// single slip in a deployment's settings can allow it.
type Gate struct {
	Profiles      []Profile
	UnsafeEnabled bool
}

// ParseProfiles reads a comma list. An empty one means the lab.
func ParseProfiles(list string) ([]Profile, error) {
	var profiles []Profile
	for name := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(name) == "" {
			continue
		}
		profile, err := input.Choose("profile", name, []Profile{ProfileLab, ProfileLabUnsafe, ProfileProd})
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, profile)
	}
	if len(profiles) == 0 {
		return []Profile{ProfileLab}, nil
	}
	return profiles, nil
}

// String is the list of profiles.
func (g Gate) String() string { return input.Join(g.Profiles, ",") }

// LabOn reports whether any scenario may run.
func (g Gate) LabOn() bool { return !slices.Contains(g.Profiles, ProfileProd) }

// Open reports whether a safeguard may be removed.
func (g Gate) Open() bool { return len(g.Missing()) == 0 }

// Missing lists the changes to the command line that would open the gate.
func (g Gate) Missing() []string {
	var missing []string
	if !g.LabOn() {
		missing = append(missing, "remove prod from --profile")
	}
	var flags []string
	if !slices.Contains(g.Profiles, ProfileLabUnsafe) {
		flags = append(flags, "--profile lab-unsafe")
	}
	if !g.UnsafeEnabled {
		flags = append(flags, "--unsafe-enabled")
	}
	if flags != nil {
		missing = append(missing, "add "+strings.Join(flags, " "))
	}
	return missing
}

// Admit returns an error that names what is missing, unless runs in mode are allowed.
func (g Gate) Admit(mode Mode) error {
	switch {
	case mode == Unsafe && !g.Open():
		return fmt.Errorf("%w: to run with a safeguard removed, %s", ErrClosed, strings.Join(g.Missing(), " and "))
	case !g.LabOn():
		return fmt.Errorf("%w: profile prod turns the lab off; remove prod from --profile", ErrClosed)
	}
	return nil
}

// Mode says whether every safeguard is on.
type Mode string

// The modes.
const (
	Safe   Mode = "SAFE"
	Unsafe Mode = "UNSAFE"
)
