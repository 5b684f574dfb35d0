package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/console"
	layoutview "github.com/jobsafety/jobsafety/views/layout"
)

// localActor is the audit log's name for the operator of a server without credentials.
const localActor = "the local user"

func requestOf(query url.Values) console.Request {
	return console.Request{Action: console.Action(query.Get("action")), Subject: query.Get("subject"), Value: query.Get("value")}
}

func proposalPage(ctx context.Context, r console.Reader, c view.Console) (view.ConsolePage, error) {
	return propose(ctx, r, c, console.Confirmation{}, "")
}

func propose(ctx context.Context, r console.Reader, c view.Console, typed console.Confirmation, problem string) (view.ConsolePage, error) {
	request := requestOf(c.Query)
	proposal, err := console.Propose(ctx, r, request)
	if conflict, ok := errors.AsType[console.ConflictError](err); ok {
		return view.ImpossiblePage(c, request, layout.Sentence(conflict.Error())), nil
	}
	typed.Submission = rand.Text()
	return view.ConfirmPage(c, proposal, typed, problem), err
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
	request, namespace := requestOf(c.QueryParams()), c.QueryParam("ns")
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
	frame := view.Console{Scope: console.Scope{Namespace: namespace}}
	return c.Redirect(http.StatusSeeOther, frame.SubjectLink(request.Action, request.Subject, entry))
}

// askAgain shows a refused change as things now stand, with what the operator had typed.
func (s *routes) askAgain(c echo.Context, typed console.Confirmation, refused error) error {
	status := consoleStatus(refused)
	if status != http.StatusBadRequest && status != http.StatusConflict {
		return refused
	}
	frame, page, err := s.readConsole(c, func(ctx context.Context, r console.Reader, frame view.Console) (view.ConsolePage, error) {
		return propose(ctx, r, frame, typed, layout.Sentence(refused.Error()))
	})
	if err != nil {
		return err
	}
	return layout.Render(c, status, layoutview.Document(frame.Site, frame.Page(page)))
}
