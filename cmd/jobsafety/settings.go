package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/handlers"
)

// settings are the flags that every command takes.
type settings struct {
	DatabaseURL   string   `secret:"" placeholder:"URL" help:"Use this PostgreSQL. Without it, a private one is started."`
	RedisURL      string   `secret:"" placeholder:"URL" help:"Use this Redis: redis://host, redis+sentinel://host,…/master or redis+cluster://host,…, with rediss for TLS. Without it, a private one is started."`
	DataDir       string   `placeholder:"DIR" help:"Where private servers keep their data."`
	Profile       []string `placeholder:"LIST" help:"A comma list of lab (the default), lab-unsafe and prod."`
	UnsafeEnabled bool     `help:"With profile lab-unsafe, allow runs with a safeguard removed."`
	Viewer        []string `secret:"" placeholder:"NAME:PASSWORD" sep:"none" help:"May read and make SAFE runs. Repeat it for more people; in the variable, put one on each line."`
	Operator      []string `secret:"" placeholder:"NAME:PASSWORD" sep:"none" help:"May do everything. Repeat it for more people."`
	Workshop      bool     `help:"With the gate open, let viewers step and diff UNSAFE too."`
}

func (s *settings) gate() (gate.Gate, error) {
	profiles, err := gate.ParseProfiles(strings.Join(s.Profile, ","))
	return gate.Gate{Profiles: profiles, UnsafeEnabled: s.UnsafeEnabled}, err
}

// access splits at line ends only, so that a password may hold commas, colons and spaces.
func (s *settings) access() (handlers.Access, error) {
	access := handlers.Access{Workshop: s.Workshop}
	add := func(flag string, role handlers.Role, values []string) error {
		if slices.Contains(values, "") { // a script's unset variable must not pass for "no credentials"
			return fmt.Errorf("%s is empty; write name:password", flag)
		}
		for _, credential := range strings.FieldsFunc(strings.Join(values, "\n"), func(r rune) bool { return r == '\n' || r == '\r' }) {
			if err := access.Add(role, credential); err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
		return nil
	}
	if err := add("--viewer", handlers.Viewer, s.Viewer); err != nil {
		return access, err
	}
	err := add("--operator", handlers.Operator, s.Operator)
	return access, err
}

// dropEmptyVariables makes an empty variable mean an unset one, as it does in
// a compose file or a shell script. Otherwise it would be a bad value.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "JOBSAFETY_") {
			_ = os.Unsetenv(name) // fails only for a name that the environment could not hold
		}
	}
}
