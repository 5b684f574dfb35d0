package proxy

import "sync"

// Valve makes connections silent. While it is closed nothing passes in either direction, not
// even the news that one side has hung up. Nothing is lost. The zero value is open.
type Valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while the valve is open
}

// Close stalls the connections.
func (v *Valve) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		v.opened = make(chan struct{})
	}
}

// Open lets them go on.
func (v *Valve) Open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

// pass waits for the valve to be open. It is false if cancel closed first.
func (v *Valve) pass(cancel <-chan struct{}) bool {
	for {
		v.mu.Lock()
		opened := v.opened
		v.mu.Unlock()
		select {
		case <-cancel:
			return false
		default:
		}
		if opened == nil {
			return true
		}
		select {
		case <-opened:
		case <-cancel:
		}
	}
}
