package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Guard calls a user's code, and returns its error [Contain]ed. A panic or a
// [runtime.Goexit] becomes an error too, which is why call gets a goroutine of its own.
func Guard(call func() error) error {
	var err error
	if crash := isolate(func() { err = call() }); crash != nil {
		return crash
	}
	return Contain(err)
}

// Contain makes a user's error safe to inspect, store and log. Its text is read once and
// cleaned by [Redact]. It matches what err matches, except the engine's own verdicts: a
// job that passes on another execution's ALREADY_DONE has failed, and is not done.
func Contain(err error) error {
	if _, contained := err.(*userError); err == nil || contained { //nolint:errorlint // unwrapping would call the user's code
		return err
	}
	var text string
	if crash := isolate(func() { text = err.Error() }); crash != nil {
		text = fmt.Sprintf("an error of type %T, whose Error method failed: %v", err, crash)
	}
	return &userError{Redact(text), err}
}

// isolate runs call, and returns an error unless it returned.
func isolate(call func()) error {
	ended := make(chan error, 1)
	go func() {
		returned, text, stack := false, "runtime.Goexit was called", []byte(nil)
		defer func() {
			_ = recover() // printing the panic's value can panic again
			if returned {
				ended <- nil
			} else {
				ended <- &userError{text: Redact(fmt.Sprintf("%s\n%s", text, stack))}
			}
		}()
		defer func() {
			if returned {
				return
			}
			if value := recover(); value != nil {
				text, stack = fmt.Sprintf("panic with a value of type %T", value), debug.Stack()
				text = fmt.Sprintf("panic: %v", value)
			}
		}()
		call()
		returned = true
	}()
	return <-ended
}

// userError has no Unwrap, so that the methods of its cause are only ever called in isolation.
type userError struct {
	text  string
	cause error
}

func (e *userError) Error() string { return e.text }

func (e *userError) Is(target error) bool {
	switch target {
	case ErrStoreUnavailable, ErrInterrupted, ErrDeadlock:
		return false
	}
	_, isReason := target.(Reason)
	return !isReason && e.wraps(target)
}

func (e *userError) As(target any) (found bool) {
	if _, isReason := target.(*Reason); !isReason && e.cause != nil {
		_ = isolate(func() { found = errors.As(e.cause, target) })
	}
	return found
}

func (e *userError) wraps(target error) (found bool) {
	_ = isolate(func() { found = errors.Is(e.cause, target) })
	return found
}
