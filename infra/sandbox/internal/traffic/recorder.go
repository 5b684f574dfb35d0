// Package traffic captures the commands that a move sends, their replies, and the code that sent them.
// Each client has a hook that writes to the Recorder in the call's context, if there is one.
package traffic

import (
	"context"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// Recorder collects what one move does. A nil Recorder records nothing.
type Recorder struct {
	mu        sync.Mutex
	exchanges []lab.Exchange
	code      []lab.Symbol
}

type key struct{}

// With makes calls under the returned context go to r. A nil r silences them.
func With(ctx context.Context, r *Recorder) context.Context { return context.WithValue(ctx, key{}, r) }

func from(ctx context.Context) *Recorder {
	r, _ := ctx.Value(key{}).(*Recorder)
	return r
}

func (r *Recorder) add(exchange lab.Exchange) {
	r.Callers()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, exchange)
}

// Annotate adds to the latest reply the row that came with it, which pgx does not show to a tracer.
func Annotate(ctx context.Context, row string) {
	if r := from(ctx); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exchanges[len(r.exchanges)-1].Reply += ": " + row
	}
}

// maxFrames is deeper than any stack in a sandbox.
const maxFrames = 96

// Callers notes this module's functions on the calling goroutine's stack, outermost first.
func (r *Recorder) Callers() {
	if r == nil {
		return
	}
	var counters [maxFrames]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	var names []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append(names, frame.Function)
	}
	for _, name := range slices.Backward(names) {
		r.function(name)
	}
}

// Function notes a function that no stack will show.
func (r *Recorder) Function(f any) {
	if r != nil {
		r.function(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name())
	}
}

var (
	module = strings.TrimSuffix(reflect.TypeFor[lab.Symbol]().PkgPath(), "domain/lab")
	// decoration is what the runtime adds to a name: a receiver's star, type parameters, and the numbers of closures.
	decoration = regexp.MustCompile(`[(*)]|\[\.\.\.]|\.(func|deferwrap|gowrap)\d.*|-(fm|range\d.*)`)
)

func (r *Recorder) function(name string) {
	name, ours := strings.CutPrefix(name, module)
	if dir, symbol, _ := strings.Cut(name, "."); ours && !strings.HasSuffix(dir, "/traffic") {
		r.ran(lab.Symbol{Dir: dir, Name: decoration.ReplaceAllString(symbol, "")})
	}
}

func (r *Recorder) ran(symbol lab.Symbol) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.code, symbol) {
		r.code = append(r.code, symbol)
	}
}

// Take empties the recorder.
func (r *Recorder) Take() ([]lab.Exchange, []lab.Symbol) {
	if r == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	exchanges, code := r.exchanges, r.code
	r.exchanges, r.code = nil, nil
	return exchanges, code
}
