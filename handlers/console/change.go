package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/console"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// localActor is the audit log's name for the operator of a server without credentials.
const localActor = "the local user"

// justNow is how long a confirmation page mentions the last change to its subject, for someone who came by the browser's Back.
const justNow = 10 * time.Minute

func proposalPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	return propose(ctx, r, c, view.Attempt{})
}

func propose(ctx context.Context, r console.Reader, c view.Console, attempt view.Attempt) (view.Page, error) {
	proposal, err := console.Propose(ctx, r, view.RequestOf(c.Query))
	conflict, impossible := errors.AsType[console.ConflictError](err)
	if err != nil && !impossible {
		return view.Page{}, err
	}
	changes, err := r.Audit(ctx, console.AuditFilter{Subject: proposal.Subject}, "")
	if len(changes.Items) > 0 && changes.Items[0].Subject == proposal.Subject && c.Now.Sub(changes.Items[0].At) < justNow {
		attempt.Last = &changes.Items[0]
	}
	if impossible {
		attempt.Problem = layout.Sentence(conflict.Error())
		return view.ImpossiblePage(c, proposal.Request, attempt), err
	}
	attempt.Typed.Submission = rand.Text()
	return view.ConfirmPage(c, proposal, attempt), err
}

func (s *routes) confirmChange(c echo.Context) error {
	form, err := c.FormParams()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if err != nil {
		return input.Error("the form cannot be read")
	}
	if err := checkText(form); err != nil {
		return err
	}
	request, namespace := view.RequestOf(c.QueryParams()), c.QueryParam("ns")
	if namespace == "" { // the default may have become another since the page was shown
		return input.Error("a change must name its namespace; send it from its confirmation page")
	}
	typed := console.Confirmation{
		Seen: form.Get("seen"), Submission: form.Get("submission"), Reason: form.Get("reason"), Receipt: form.Get("receipt"),
		Actor: cmp.Or(layout.PersonOf(c).Name, localActor),
	}
	entry, err := console.Confirm(c.Request().Context(), s.store, namespace, request, typed)
	if err != nil {
		return s.askAgain(c, typed, err)
	}
	frame := s.frame(c)
	frame.Namespace = namespace
	return c.Redirect(http.StatusSeeOther, frame.SubjectLink(request, entry))
}

// askAgain answers a change that failed, and never loses what the operator typed.
// A refusal shows the change as things now stand. After an outage the same form can be sent again.
func (s *routes) askAgain(c echo.Context, typed console.Confirmation, failure error) error {
	known := s.server.Classify(c, failure)
	attempt := view.Attempt{Typed: typed, Problem: layout.Sentence(known.Detail)}
	if known.Status < http.StatusInternalServerError {
		frame, page, err := s.readConsole(c, func(ctx context.Context, r console.Reader, frame view.Console) (view.Page, error) {
			return propose(ctx, r, frame, attempt)
		})
		if err == nil {
			return layout.Render(c, known.Status, layoutview.Document(frame.Site, frame.Page(page)))
		}
		if known = s.server.Classify(c, err); known.Status < http.StatusInternalServerError {
			return known
		}
		attempt.Problem = layout.Sentence(known.Detail)
	}
	_, uncertain := errors.AsType[console.UncertainError](failure)
	frame := s.frame(c)
	page := view.InterruptedPage(frame, view.RequestOf(frame.Query), attempt, uncertain)
	return layout.Render(c, known.Status, layoutview.Document(frame.Site, frame.Page(page)))
}
