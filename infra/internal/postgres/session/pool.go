package session

import (
	"runtime"
	"sync"
	"weak"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"
)

// poolState is shared by every client that uses the same pool.
type poolState struct {
	jobSlots    chan struct{} // one for each open transaction that runs a user's code
	inspections singleflight.Group
}

var poolStates sync.Map // by weak.Pointer[pgxpool.Pool], so that an entry goes with its pool

func stateOf(pool *pgxpool.Pool) *poolState {
	key := weak.Make(pool)
	state, known := poolStates.Load(key)
	if !known {
		fresh := &poolState{jobSlots: make(chan struct{}, max(1, pool.Stat().MaxConns()-1))}
		if state, known = poolStates.LoadOrStore(key, fresh); !known {
			runtime.AddCleanup(pool, func(key weak.Pointer[pgxpool.Pool]) { poolStates.Delete(key) }, key)
		}
	}
	return state.(*poolState) //nolint:forcetypeassert // nothing else is stored
}

func exhausted(pool *pgxpool.Pool) bool {
	stat := pool.Stat()
	return stat.AcquiredConns() >= stat.MaxConns()
}
