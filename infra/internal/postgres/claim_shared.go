package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/coalesce"
	"github.com/jobsafety/jobsafety/infra/internal/postgres/session"
)

// SharingStore lets claims that are ready at the same moment share one statement.
//
// That statement makes only the ordinary claim: the key is new, the resource is free, and every check passes. It refuses
// nobody and waits for no row. A claim that it leaves out is then made alone, which waits if it must and names its refusal.
type SharingStore struct {
	DeclaringStore
	claims coalesce.Group[ClaimRequest, engine.Claim]
}

// ClaimRequest is the arguments of [engine.Store]'s Claim.
type ClaimRequest struct {
	engine.Execution
	Checks []engine.Check
}

// NewSharingStore makes the store of a client.
func NewSharingStore(store DeclaringStore) *SharingStore {
	s := &SharingStore{DeclaringStore: store}
	s.claims.Many = s.ClaimTogether
	s.claims.One = func(ctx context.Context, c ClaimRequest) (engine.Claim, error) {
		return store.Claim(ctx, c.Execution, c.Checks)
	}
	return s
}

// Claim implements [engine.Store].
func (s *SharingStore) Claim(ctx context.Context, e engine.Execution, checks []engine.Check) (engine.Claim, error) {
	if e.Turn == nil && !e.At.IsZero() || e.Turn != nil && len(e.Turn.Choice.Missed) > 0 { // a past tick run by hand, or ticks to store as missed
		return s.DeclaringStore.Claim(ctx, e, checks)
	}
	return s.claims.Do(ctx, ClaimRequest{e, checks})
}

// ClaimTogether makes the ordinary claims among requests.
func (s *SharingStore) ClaimTogether(ctx context.Context, requests []ClaimRequest) []coalesce.Result[engine.Claim] {
	members := make([]claimMember, len(requests))
	for i, c := range requests {
		members[i] = memberOf(i, c)
	}
	var claimed []claimedMember
	err := s.transact(ctx, asynchronous+byKey, pgx.NamedArgs{"members": mustJSON(members)}, func(b *batch) {
		b.add(claimTogetherSQL).Query(collect(&claimed, pgx.RowToStructByPos[claimedMember]))
	})
	if err != nil {
		return failedTogether[engine.Claim](len(requests), err)
	}
	results := coalesce.Untouched[engine.Claim](len(requests))
	for _, c := range claimed {
		results[c.Index] = coalesce.Result[engine.Claim]{Value: engine.Claim{Start: engine.Start{
			ID: c.ID, StartedAt: c.StartedAt, Epoch: c.Epoch, Declaration: c.Declaration, Tick: cmp.Or(requests[c.Index].At, c.StartedAt), Attempt: 1,
		}}}
	}
	return results
}

// failedTogether has each member try alone if the statement may have failed because of another's values.
func failedTogether[T any](members int, err error) []coalesce.Result[T] {
	if code := session.Code(err); strings.HasPrefix(code, "22") || strings.HasPrefix(code, "54") {
		return coalesce.Untouched[T](members)
	}
	return coalesce.Failed[T](members, err)
}

// claimMember is a row of m in claimTogetherSQL. Its columns have the names of a single claim's arguments.
type claimMember struct {
	Index       int            `json:"index"`
	Checks      []engine.Check `json:"checks"`
	Job         string         `json:"job"`
	Tenant      string         `json:"tenant"`
	Key         string         `json:"key"`
	Resource    string         `json:"resource"`
	Declared    string         `json:"declared"`
	Owner       engine.Owner   `json:"owner"`
	Token       engine.Token   `json:"token"`
	Revision    int64          `json:"revision,omitzero"`
	Region      string         `json:"region,omitzero"`
	RegionEpoch int64          `json:"region_epoch,omitzero"`
	Version     int            `json:"version,omitzero"`

	// Its turn, if it has one.
	Stamp    string      `json:"stamp,omitzero"`
	Request  string      `json:"request"`
	Tick     time.Time   `json:"tick,omitzero"`
	NextTick time.Time   `json:"next_tick,omitzero"`
	Carried  []time.Time `json:"carried,omitzero"`
}

func memberOf(index int, c ClaimRequest) claimMember {
	m := claimMember{
		Index: index, Checks: c.Checks, Job: c.Job, Tenant: c.Tenant, Key: c.Key, Resource: c.Resource, Declared: c.Declared,
		Owner: c.Owner, Token: c.Token, Revision: c.Revision, Region: c.Region, RegionEpoch: c.RegionEpoch, Version: c.Version,
	}
	if turn := c.Turn; turn != nil {
		m.Stamp, m.Request, m.Tick, m.NextTick, m.Carried = turn.Entry.Stamp, turn.Entry.Request, c.At, turn.Choice.After.Next, turn.Choice.After.Carried
	}
	return m
}

type claimedMember struct {
	Index              int
	ID                 int64
	StartedAt          time.Time
	Epoch, Declaration int64
}

// forEachMember turns the arguments of a single statement into the columns of m, so that both forms share their conditions.
func forEachMember(sql string) string {
	return parameter.ReplaceAllStringFunc(sql, func(name string) string {
		if name == "@namespace" || name == "@replica" || name == "@members" || name == "@patience" {
			return name
		}
		return "m." + name[1:]
	})
}

// passesSQL is true if a member was not handed the check, or passes it.
func passesSQL(check engine.Check) string {
	return fmt.Sprintf(`('%s' <> ALL (m.checks) OR (SELECT %s FROM %s))`, check, rules[check].holds, rules[check].row)
}

// Every commit updates its resource's row. If one lands after this statement's snapshot, the row that it
// locks is not visible to its own UPDATE, and the member is left out. So a key that it finds new is new.
var claimTogetherSQL = forEachMember(`WITH ready AS MATERIALIZED (
  SELECT m.*, declaration, (
         SELECT ctid FROM ` + resourceRow + ` AND ` + rules[engine.CheckNewest].holds + `
            AND NOT (claim_open AND claimed_owner IS NOT NULL) FOR UPDATE SKIP LOCKED) AS resource_row
    FROM json_to_recordset(@members::text::json) m (index int, checks text[], job text, tenant text, key text, resource text,
         declared text, owner text, token bigint, revision bigint, region text, region_epoch bigint, version int,
         stamp uuid, request text, tick timestamptz, next_tick timestamptz, carried timestamptz[]),
         LATERAL (SELECT revision AS declaration FROM ` + knownJobRow + ` AND ` + asDeclaredSQL + ` LIMIT 1) declared
   WHERE (SELECT true FROM ` + tickRow + `) IS NULL
     AND ` + passesSQL(engine.CheckMembership) + `
     AND ` + passesSQL(engine.CheckRegion) + `
     AND ` + passesSQL(engine.CheckVersion) + `
     AND (m.stamp IS NOT NULL OR ` + nobodyStarvesSQL + `)
     AND (m.stamp IS NULL OR (SELECT true FROM jobsafety.tick_queue x WHERE ` + entrySQL + ` AND x.stamp = m.stamp FOR UPDATE SKIP LOCKED))),
claimed AS (
  UPDATE jobsafety.resources r SET ` + claimedSQL + `
    FROM ready m WHERE r.ctid = resource_row
  RETURNING m.*, claimed_id, claimed_at),
begun AS (
  UPDATE jobsafety.tick_queue x SET ` + begunSQL + `
    FROM claimed m WHERE m.stamp IS NOT NULL AND ` + entrySQL + `)
SELECT index, claimed_id, claimed_at, (` + epochSQL + `), declaration FROM claimed`)
