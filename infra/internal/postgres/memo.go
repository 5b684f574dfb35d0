package postgres

import "sync"

// memo remembers what compose made of each key. The keys are constants and settings, so they are few.
func memo[K comparable, V any](compose func(K) V) func(K) V {
	var (
		mu    sync.RWMutex
		known = map[K]V{}
	)
	return func(key K) V {
		mu.RLock()
		value, found := known[key]
		mu.RUnlock()
		if !found {
			value = compose(key)
			mu.Lock()
			defer mu.Unlock()
			known[key] = value
		}
		return value
	}
}
