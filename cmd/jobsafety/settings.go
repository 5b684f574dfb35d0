package main

import (
	"fmt"
	"strings"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/handlers"
)

// settings are the flags that every command takes.
type settings struct {
	DatabaseURL   string   `placeholder:"URL" help:"Use this PostgreSQL. Without it, a private one is started."`
	RedisURL      string   `placeholder:"URL" help:"Use this Redis. Without it, a private one is started."`
	DataDir       string   `placeholder:"DIR" help:"Where private servers keep their data."`
	Profile       []string `placeholder:"LIST" help:"A comma list of lab (the default), lab-unsafe and prod."`
	UnsafeEnabled bool     `help:"With profile lab-unsafe, allow runs with a safeguard removed."`
	Viewer        []string `placeholder:"NAME:PASSWORD" sep:"none" help:"May read and make SAFE runs. Repeat it for more people; in the variable, put one on each line."`
	Operator      []string `placeholder:"NAME:PASSWORD" sep:"none" help:"May do everything. Repeat it for more people."`
	Workshop      bool     `help:"With the gate open, let viewers step and diff UNSAFE too."`
}

func (s *settings) gate() (lab.Gate, error) {
	profiles, err := lab.ParseProfiles(strings.Join(s.Profile, ","))
	return lab.Gate{Profiles: profiles, UnsafeEnabled: s.UnsafeEnabled}, err
}

// access splits at line ends only, so that a password may hold commas, colons and spaces.
func (s *settings) access() (handlers.Access, error) {
	access := handlers.Access{Workshop: s.Workshop}
	add := func(flag string, role handlers.Role, values []string) error {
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

// withoutSecrets hides what a usage error would repeat of a credential or a URL in the wrong place.
func withoutSecrets(message string, args []string) string {
	for i, arg := range args {
		if _, secret, found := strings.Cut(arg, ":"); found && secret != "" {
			message = strings.ReplaceAll(message, ":"+secret, ":***")
		}
		if i >= 2 && (args[i-2] == "--viewer" || args[i-2] == "--operator") && !strings.HasPrefix(arg, "-") {
			message = strings.ReplaceAll(message, "argument "+arg, "argument ***") // the rest of an unquoted password
		}
	}
	return message
}
