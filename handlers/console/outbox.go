package console

import (
	"context"
	"strings"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func outboxPage(ctx context.Context, r console.Reader, c view.Console) (view.ConsolePage, error) {
	state, err := choice(c.Query, "state", console.EffectStates)
	if err != nil {
		return view.ConsolePage{}, err
	}
	search := strings.TrimRight(c.Query.Get("search"), " \t") // pasted with a space, a key is still found
	effects, err := r.Effects(ctx, console.EffectFilter{Search: search, State: state, Behind: c.Query.Get("behind")}, c.Query.Get("from"))
	return view.OutboxPage(c, effects), err
}

func effectPage(ctx context.Context, r console.Reader, c view.Console) (view.ConsolePage, error) {
	effect, err := r.Effect(ctx, c.Query.Get("id"))
	if err != nil {
		return view.ConsolePage{}, err
	}
	attempts, err := r.Attempts(ctx, effect.Operation, c.Query.Get("from"))
	if err != nil {
		return view.ConsolePage{}, err
	}
	var behind console.Page[console.Effect]
	if effect.Blocks > 0 {
		if behind, err = r.Effects(ctx, console.EffectFilter{Behind: effect.Operation}, ""); err != nil {
			return view.ConsolePage{}, err
		}
	}
	changes, err := r.Audit(ctx, console.AuditFilter{Subject: effect.Operation}, "")
	return view.EffectPage(c, effect, attempts, behind.Items, changes.Items), err
}
