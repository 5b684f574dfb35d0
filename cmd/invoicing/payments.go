package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/infra/jobs"
)

// payments is a [jobs.Provider] for an API in the style of Stripe's: forms in, JSON out.
//
// Its whole task is to tell what is certain from what is not. An Answer says what certainly
// happened. Anything else is an error, which the engine takes for "it may have been applied".
type payments struct {
	url, secret string
	http        *http.Client
}

type payment struct{ ID, Status string }

func (payments) Guarantees() jobs.Guarantees {
	return jobs.Guarantees{DeduplicatesFor: 24 * time.Hour, CanLookUp: true}
}

func (p payments) Send(ctx context.Context, id string, body []byte) (jobs.Reply, error) {
	var charge invoice
	if err := json.Unmarshal(body, &charge); err != nil {
		return jobs.Reply{}, err
	}
	form := url.Values{
		"amount": {strconv.FormatInt(charge.Cents, 10)}, "currency": {charge.Currency}, "payment_method": {charge.Card},
		"customer": {strconv.FormatInt(charge.Customer, 10)}, "metadata[operation]": {id}, // by which LookUp finds it
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"/v1/payments", strings.NewReader(form.Encode()))
	if err != nil {
		return jobs.Reply{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Idempotency-Key", id)
	// Otherwise net/http repeats a request with that header by itself, and a failure to connect might follow a send.
	request.GetBody = nil

	var answer struct {
		payment
		Error struct{ Code string }
	}
	status, header, err := p.call(request, &answer)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return jobs.Reply{Answer: jobs.NotApplied, Text: err.Error()}, nil // nothing was sent
	}
	text := fmt.Sprint(status, " ", answer.Error.Code)
	switch {
	case status == http.StatusUnauthorized, status == http.StatusTooManyRequests: // turned away at the door
		seconds, _ := strconv.Atoi(header.Get("Retry-After"))
		return jobs.Reply{Answer: jobs.NotApplied, Text: text, RetryAfter: time.Duration(seconds) * time.Second}, nil
	case err != nil:
		return jobs.Reply{}, err
	case status == http.StatusOK:
		return answer.reply()
	case status == http.StatusPaymentRequired, status == http.StatusBadRequest:
		return jobs.Reply{Answer: jobs.Declined, Text: text}, nil
	default: // after a 409, an earlier request with this key is still running and may succeed
		return jobs.Reply{}, errors.New(text)
	}
}

func (p payments) LookUp(ctx context.Context, id string) (jobs.Reply, error) {
	var found struct{ Data []payment }
	if err := p.get(ctx, "/v1/payments?operation="+url.QueryEscape(id), &found); err != nil {
		return jobs.Reply{}, err
	}
	if len(found.Data) == 0 {
		return jobs.Reply{Answer: jobs.NotApplied}, nil
	}
	return found.Data[0].reply()
}

// reply does not take a 200 for success: the payment may still fail.
func (p payment) reply() (jobs.Reply, error) {
	switch p.Status {
	case "succeeded":
		return jobs.Reply{Answer: jobs.Applied, Text: p.ID}, nil
	case "failed":
		return jobs.Reply{Answer: jobs.Declined, Text: p.ID + " failed"}, nil
	default:
		return jobs.Reply{}, fmt.Errorf("%s is still %s", p.ID, p.Status)
	}
}

func (p payments) usage(ctx context.Context, customer int64, period time.Time) (int64, error) {
	var usage struct{ Amount int64 }
	err := p.get(ctx, fmt.Sprintf("/v1/usage/%d/%d", customer, period.Unix()), &usage)
	return usage.Amount, err
}

func (p payments) get(ctx context.Context, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+path, nil)
	if err != nil {
		return err
	}
	status, _, err := p.call(request, answer)
	if status != 0 && status != http.StatusOK {
		return fmt.Errorf("the provider answered %d", status)
	}
	return err
}

// call returns the status 0 if no response came.
func (p payments) call(request *http.Request, answer any) (status int, header http.Header, err error) {
	request.Header.Set("Authorization", "Bearer "+p.secret)
	response, err := p.http.Do(request) //nolint:gosec // the URL is the service's own setting
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer); err != nil {
		err = fmt.Errorf("the provider's answer %d is not JSON: %w", response.StatusCode, err)
	}
	return response.StatusCode, response.Header, err
}
