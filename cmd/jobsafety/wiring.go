package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/lab/explore"
	"github.com/jobsafety/jobsafety/domain/lab/stepper"
	"github.com/jobsafety/jobsafety/infra/backend"
	"github.com/jobsafety/jobsafety/infra/localserver"
	"github.com/jobsafety/jobsafety/infra/sandbox"
)

// stack is the servers and, unless the gate has it off, the lab on top of them.
type stack struct {
	servers  *localserver.Servers
	backend  *backend.Backend
	worlds   *sandbox.Lab
	stepper  *stepper.Stepper
	explorer *explore.Explorer
	closers  []func()
}

// start takes whether private servers should keep their data when no directory is given.
func (p process) start(ctx context.Context, allowed gate.Gate, keepData bool) (_ *stack, err error) {
	s := &stack{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	servers, err := p.startServers(ctx, keepData)
	if err != nil {
		return nil, err
	}
	s.servers = servers
	s.closers = append(s.closers, func() { p.stopServers(servers) })

	if s.backend, err = backend.Open(ctx, servers.DatabaseURL, servers.RedisURL); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.backend.Close)
	if p.RedisURL != "" {
		s.backend.WarnOfEviction(ctx, p.log)
	}
	if !allowed.LabOn() {
		return s, nil
	}
	if s.worlds, err = sandbox.Start(ctx, s.backend, sandbox.DefaultSweep, p.log); err != nil {
		return nil, err
	}
	s.stepper = stepper.New(s.worlds, s.worlds, allowed, stepper.DefaultLimits(), p.log)
	s.explorer = explore.New(s.worlds, allowed)
	s.closers = append(s.closers, s.worlds.Close, s.stepper.Close, s.explorer.Close)
	return s, nil
}

func (s *stack) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (p process) startServers(ctx context.Context, keepData bool) (_ *localserver.Servers, err error) {
	options := localserver.Options{DatabaseURL: p.DatabaseURL, RedisURL: p.RedisURL, DataDir: p.DataDir, Progress: p.stderr}
	if !keepData || p.DataDir != "" || p.DatabaseURL != "" {
		return localserver.Start(ctx, options)
	}
	if options.DataDir, err = localserver.DefaultDataDir(); err != nil {
		return nil, err
	}
	servers, err := localserver.Start(ctx, options)
	if errors.Is(err, localserver.ErrDataDirInUse) {
		fmt.Fprintln(p.stderr, "Another jobsafety is using the default data directory, so this one keeps nothing after it stops.")
		options.DataDir = ""
		return localserver.Start(ctx, options)
	}
	return servers, err
}

func (p process) stopServers(servers *localserver.Servers) {
	if err := servers.Close(); err != nil {
		p.log.Warn("stopping the private servers", "cause", err)
	}
}
