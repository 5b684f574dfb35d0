package console

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func outboxPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	state, err := choice(c.Query, "state", console.EffectStates)
	filter := console.EffectFilter{State: state, Behind: c.Query.Get("behind")}
	if err != nil {
		return view.Page{}, err
	}
	effects, err := orTrimmed(c.Query, func(get func(string) string) (console.Page[console.Effect], error) {
		filter.Search, filter.Provider = get("search"), get("provider")
		return r.Effects(ctx, filter, c.Query.Get("from"))
	})
	return view.OutboxPage(c, filter, effects), err
}

func providersPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	providers, err := r.Providers(ctx)
	return view.ProvidersPage(c, providers), err
}

func effectPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	effect, err := r.Effect(ctx, c.Query.Get("id"))
	if err != nil {
		return view.Page{}, err
	}
	attempts, err := r.Attempts(ctx, effect.Operation, c.Query.Get("from"))
	if err != nil {
		return view.Page{}, err
	}
	var behind console.Page[console.Effect]
	if effect.Blocks > 0 {
		if behind, err = r.Effects(ctx, console.EffectFilter{Behind: effect.Operation}, ""); err != nil {
			return view.Page{}, err
		}
	}
	changes, err := r.Audit(ctx, console.AuditFilter{Subject: effect.Operation}, "")
	return view.EffectPage(c, effect, attempts, behind.Items, changes.Items), err
}
