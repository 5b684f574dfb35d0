// Package simulation takes a service that uses package jobs through weeks of deployments and faults, on real
// PostgreSQL and Redis, and has package model judge what it stored. It is for tests only.
//
// A life runs in a [testing/synctest] bubble, where time passes only while every goroutine waits for a timer. A
// goroutine that waits for a server's reply holds time still. So leases, timeouts and heartbeats take no real time,
// a slow machine changes nothing, and the simulation knows when the replicas have nothing left to do.
//
// The seed decides the events. It does not decide which of two goroutines gets to a server first, so a fault that
// depends on such a race may need several runs. docs/internals/simulation.md has the commands.
package simulation
