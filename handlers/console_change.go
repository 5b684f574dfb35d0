package handlers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/views"
)

// localActor is the audit log's name for the operator of a server without credentials.
const localActor = "the local user"

func requestOf(query url.Values) console.Request {
	return console.Request{Action: console.Action(query.Get("action")), Subject: query.Get("subject"), Value: query.Get("value")}
}

func proposalPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	return propose(ctx, r, c, console.Confirmation{}, "")
}

func propose(ctx context.Context, r console.Reader, c views.Console, typed console.Confirmation, problem string) (views.ConsolePage, error) {
	request := requestOf(c.Query)
	proposal, err := console.Propose(ctx, r, request)
	if conflict, ok := errors.AsType[console.ConflictError](err); ok {
		return views.ImpossiblePage(c, request, sentence(conflict.Error())), nil
	}
	typed.Submission = rand.Text()
	return views.ConfirmPage(c, proposal, typed, problem), err
}

func (s *server) confirmChange(c echo.Context) error {
	form, err := c.FormParams()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if err != nil {
		return console.InputError("the form cannot be read")
	}
	if err := checkText(form); err != nil {
		return err
	}
	request, namespace := requestOf(c.QueryParams()), c.QueryParam("ns")
	if namespace == "" { // the default may have become another since the page was shown
		return console.InputError("a change must name its namespace; send it from its confirmation page")
	}
	typed := console.Confirmation{
		Seen: form.Get("seen"), Submission: form.Get("submission"), Reason: form.Get("reason"), Receipt: form.Get("receipt"),
		Actor: cmp.Or(personOf(c).name, localActor),
	}
	entry, err := console.Confirm(c.Request().Context(), s.Console, namespace, request, typed)
	if err != nil {
		return s.askAgain(c, typed, err)
	}
	frame := views.Console{Scope: console.Scope{Namespace: namespace}}
	return c.Redirect(http.StatusSeeOther, frame.SubjectLink(request.Action, request.Subject, entry))
}

// askAgain shows a refused change as things now stand, with what the operator had typed.
func (s *server) askAgain(c echo.Context, typed console.Confirmation, refused error) error {
	status := consoleStatus(refused)
	if status != http.StatusBadRequest && status != http.StatusConflict {
		return refused
	}
	frame, page, err := s.readConsole(c, func(ctx context.Context, r console.Reader, frame views.Console) (views.ConsolePage, error) {
		return propose(ctx, r, frame, typed, sentence(refused.Error()))
	})
	if err != nil {
		return err
	}
	return render(c, status, views.Document(frame.Site, frame.Page(page)))
}
