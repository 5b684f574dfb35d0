package console

import (
	"context"
	"fmt"
	"time"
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
	p.Detail = fmt.Sprintf("“%s” at %s, which was %s", e.Key, e.Provider, e.State)

	switch p.Action {
	case LookUp:
		p.Question = fmt.Sprintf("Look “%s” up again?", e.Key)
		p.Consequence = "A replica asks the provider what became of it, and sends nothing. A definite answer closes the effect."
	case MarkApplied:
		p.Question = fmt.Sprintf("Mark “%s” as applied?", e.Key)
		p.Consequence = "A replica confirms the effect and runs its receipt callback, without calling the provider. This is final."
		p.Warning = "Check with the provider first. If it was not applied, it never will be."
	case Abandon:
		p.Question = fmt.Sprintf("Abandon “%s”?", e.Key)
		p.Consequence = "The effect is closed, and no receipt callback runs. Its key stays taken, so a rerun does not send it either. This is final."
		if e.FirstSentAt != nil {
			p.Warning = "The provider may have applied it. Abandoning it undoes nothing there."
		}
	default:
		p.forResend(e, now)
	}
	if detail.Blocks > 0 && (p.Action == MarkApplied || p.Action == Abandon) {
		p.Consequence += " It stops holding up the effects behind it."
	}
	if e.BlockedBy != "" && p.Action != Abandon {
		p.Consequence += " Nothing happens until the older effect with its ordering key is closed."
	}
	return nil
}

func (p *Proposal) forResend(e Effect, now time.Time) {
	p.Question = fmt.Sprintf("Resend “%s”?", e.Key)
	p.Consequence = "A replica sends it once more, under the same operation id."
	switch risk := e.DuplicateRisk(now); {
	case risk != "":
		p.Warning = "This could apply the effect twice: an earlier attempt may have been applied, and " + risk + "."
		p.Detail += "; warned that it could duplicate"
		p.Seen += " warned" // a page from before the window's end did not warn, so it cannot confirm
	case e.FirstSentAt == nil:
		p.Consequence += " No earlier attempt was applied, so this cannot duplicate it."
	default:
		p.Consequence += " The provider recognises that id until " + e.WindowEnd().UTC().Format(time.DateTime) +
			" UTC. Until then a resend cannot duplicate it. If no replica gets to it in time, it is not sent."
	}
}
