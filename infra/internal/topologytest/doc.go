// Package topologytest has only tests. They run a service on infra/jobs through failovers and
// reshardings of real servers, and judge it by its own rows and its providers' ledgers.
package topologytest
