package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
)

func (p *Proposal) forEffect(ctx context.Context, r Reader) error {
	detail, err := r.Effect(ctx, p.Subject)
	if err != nil {
		return err
	}
	e, now := detail.Effect, r.Scope().Now
	if obstacle := e.Obstacle(p.Action, now); obstacle != "" {
		return ConflictError(obstacle)
	}
	p.Effect, p.Seen = e, fmt.Sprintf("%s %d %s", e.State, e.Attempts, e.Directive)
	p.Detail = fmt.Sprintf("“%s” at %s, which was %s", e.Key, e.Provider, e.ShownState())

	// The last three rest on what the operator knows, which another failed attempt does not change.
	switch p.Action {
	case LookUp:
		p.Question = fmt.Sprintf("Look “%s” up again?", e.Key)
		p.Consequence = "A replica asks the provider what became of it, and sends nothing. A definite answer closes the effect."
	case Resend:
		p.forResend(e, now)
	case MarkApplied:
		p.Question, p.Seen = fmt.Sprintf("Mark “%s” as applied?", e.Key), string(e.Outcome())
		p.Consequence = "A replica confirms the effect and runs OnReceipt, without calling the provider. This is final."
		p.Warning = "Check with the provider first. If it was not applied, it never will be."
	case RetryCallback:
		p.Question, p.Seen = fmt.Sprintf("Run the callback of “%s” now?", e.Key), string(e.Outcome())
		p.Consequence = "A replica tries the callback without waiting for its backoff. The provider is not called."
	default:
		p.forAbandoning(e)
	}
	if detail.Blocks > 0 && (p.Action == MarkApplied || p.Action == Abandon) {
		p.Consequence += " It stops holding up the effects behind it."
	}
	if e.BlockedBy != "" && p.Action != Abandon {
		p.Consequence += " Nothing happens until the older effect with its ordering key is closed."
	}
	if e.ProviderHeld && (p.Action == LookUp || p.Action == Resend) {
		p.Consequence += " Nothing happens until the provider is released."
	}
	return nil
}

func (p *Proposal) forAbandoning(e Effect) {
	// An effect that is being retried goes in and out of doubt, and one warning covers both.
	maybeApplied := e.FirstSentAt != nil || e.Attempts > 0 && e.State != engine.EffectInReview
	p.Question, p.Seen = fmt.Sprintf("Abandon “%s”?", e.Key), fmt.Sprint(e.Outcome(), maybeApplied)
	p.Consequence = "The effect is closed, and OnDeclined runs if the service has it. Its key stays taken, so a rerun does not send it either. This is final."
	switch {
	case e.Outcome() != "":
		p.Consequence = "The effect is closed as abandoned, and no callback runs. Its key stays taken. This is final."
		p.Warning = fmt.Sprintf("It is known to be %s, and your own tables will never record that. Fix the callback instead, if you can.", e.Outcome())
	case e.FirstSentAt != nil:
		p.Warning = "The provider may have applied it. Abandoning it undoes nothing there."
	case maybeApplied:
		p.Warning = "It is being retried, so the provider may apply it before you confirm. Abandoning it undoes nothing there."
	}
}

func (p *Proposal) forResend(e Effect, now time.Time) {
	p.Question = fmt.Sprintf("Resend “%s”?", e.Key)
	p.Consequence = "A replica sends it once more, under the same operation id."
	switch risk := e.DuplicateRisk(now); {
	case e.State == engine.EffectDeclined:
		p.Consequence = "It is opened again and sent like a new effect, under the same operation id. A callback runs again for its new outcome. " +
			"A provider that remembers the id may repeat its refusal."
	case risk != "":
		p.Warning = "This could apply the effect twice: an earlier attempt may have been applied, and " + risk + "."
		p.Detail += "; warned that it could duplicate"
		p.Seen += " warned" // a page from before the window's end did not warn, so it cannot confirm
	case e.FirstSentAt == nil:
		p.Consequence += " No earlier attempt was applied, so this cannot duplicate it."
	case e.RepeatIsHarmless:
		p.Consequence += " The provider declares that a repeat is harmless."
	default:
		p.Consequence += " The provider recognises that id until " + Stamp(e.WindowEnd().UTC()) +
			". Until then a resend cannot duplicate it. If no replica gets to it in time, it is not sent."
	}
}

func (p *Proposal) forProvider(ctx context.Context, r Reader) error {
	providers, err := r.Providers(ctx)
	if err != nil {
		return err
	}
	found := slices.IndexFunc(providers, func(provider Provider) bool { return provider.Name == p.Subject && provider.Declared })
	if found < 0 {
		return fmt.Errorf("the provider “%.200s” %w", p.Subject, ErrNotFound)
	}
	provider := providers[found]
	p.Seen, p.Detail = fmt.Sprint(provider.HeldAt != nil), "with "+provider.Owed(provider.Open)+" open"
	switch {
	case p.Action == Hold && provider.HeldAt != nil:
		return ConflictError("an operator is already holding the provider")
	case p.Action == Hold:
		p.Question = fmt.Sprintf("Hold “%s”?", provider.Name)
		p.Consequence = "No replica calls this provider until it is released. Calls that have begun go on. Its effects wait, and spend no attempt."
		if provider.DeduplicatesFor > 0 {
			p.Warning = "Its deduplication window keeps running. An effect that is in doubt when that ends can no longer be resent safely."
		}
	case provider.State == Working:
		return ConflictError("the provider is neither held nor backing off")
	default:
		p.Question = fmt.Sprintf("Release “%s”?", provider.Name)
		p.Consequence = fmt.Sprintf("Replicas call it again at once, for %s. If its calls still fail, it backs off again.", provider.Owed(provider.Open))
	}
	return nil
}

// MaxSettled is the most effects that one change settles.
const MaxSettled = 10_000

// What can be done to many effects, beside the actions on one. They go in the Value of a SettleAll.
const (
	ResendAnyway Action = "resend-anyway"
	Reassign     Action = "reassign"
)

// BulkActions are what can be done to all the effects in a state, in the order in which to consider them.
var BulkActions = map[engine.EffectState][]Action{
	Open:                  {LookUp, MarkApplied, Resend, ResendAnyway, Abandon, Reassign},
	engine.EffectInReview: {LookUp, MarkApplied, Resend, ResendAnyway, Abandon},
	engine.EffectDeclined: {Resend},
}

// Selection is the oldest effects that a filter finds, up to MaxSettled.
type Selection struct {
	Count   int
	InDoubt int   // that may have been applied
	Through int64 // the highest id
	Sum     string
}

var bulkTexts = map[Action]struct{ question, consequence, warning string }{
	LookUp: {"Look up %s?", "A replica asks the provider about each one that may have been sent, and sends nothing.", ""},
	MarkApplied: {"Mark %s as applied?", "A replica confirms each and runs OnReceipt, without calling the provider. This is final.",
		"Check every one with the provider first. One that was not applied never will be."},
	Resend: {"Resend %s?", "A replica sends each again under its operation id. One that this could duplicate is not sent, and goes to manual review.", ""},
	ResendAnyway: {"Resend %s, even where that could duplicate one?", "A replica sends each once more, under its operation id.",
		"This could apply effects twice."},
	Abandon: {"Abandon %s?", "Each is closed, and OnDeclined runs if the service has it. Their keys stay taken. This is final.",
		"Abandoning undoes nothing at the provider."},
	Reassign: {"Reassign those of %s that no running replica was configured for?", "They go to the URL and the callbacks of their provider's newest running replica.",
		"If they are another service's, they will be sent to the wrong place."},
}

func (p *Proposal) forManyEffects(ctx context.Context, r Reader) error {
	action := Action(p.Value)
	if !slices.Contains(BulkActions[p.State], action) {
		return input.Error("that cannot be done to many effects; filter the outbox by OPEN, MANUAL_REVIEW or DECLINED, and choose from its list")
	}
	chosen, err := r.Select(ctx, EffectFilter{Provider: p.Subject, State: p.State, Search: p.Key}, p.Through)
	if err != nil {
		return err
	}
	if chosen.Count == 0 {
		return ConflictError("no effect matches the filter")
	}
	// Later effects are left alone. Older ones can only leave OPEN, but can enter the other states unseen.
	if p.Through = chosen.Through; p.State != Open {
		p.Seen = fmt.Sprint(chosen.Count, " ", chosen.Sum)
	}
	p.Detail = "in the state " + string(p.State)
	if p.Subject != "" {
		p.Detail += " at " + p.Subject
	}
	if p.Key != "" {
		p.Detail += fmt.Sprintf(" whose key starts with “%s”", p.Key)
	}
	text := bulkTexts[action]
	p.Question, p.Warning = fmt.Sprintf(text.question, Plural(chosen.Count, "effect")+" "+p.Detail), text.warning
	p.Consequence = text.consequence + " Effects enqueued from now on are left alone, and so is any whose state does not allow this."
	if chosen.Count == MaxSettled {
		p.Consequence += fmt.Sprintf(" One change takes the oldest %d.", MaxSettled)
	}
	if p.Warning != "" && action != Reassign {
		p.warn(fmt.Sprintf("%d of them may have been applied.", chosen.InDoubt))
	}
	if action == MarkApplied || action == Abandon {
		return nil
	}
	return p.noteHeldProviders(ctx, r)
}

func (p *Proposal) noteHeldProviders(ctx context.Context, r Reader) error {
	providers, err := r.Providers(ctx)
	for _, provider := range providers {
		if provider.HeldAt != nil && (p.Subject == "" || p.Subject == provider.Name) {
			p.Consequence += fmt.Sprintf(" “%s” is held, and is not called until it is released.", provider.Name)
		}
	}
	return err
}
