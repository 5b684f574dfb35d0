package main

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/jobsafety/jobsafety/cmd/invoicing/internal/billing"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

func TestPaymentsClaimOnlyWhatIsCertain(t *testing.T) {
	t.Parallel()
	const unknown jobs.Answer = "unknown"
	provider := &billing.Provider{Secret: "s3cret"}
	server := httptest.NewServer(provider.Handler())
	defer server.Close()
	p := payments{server.URL, "s3cret", server.Client()}
	answer := func(reply jobs.Reply, err error) jobs.Answer {
		if err != nil {
			return unknown
		}
		return cmp.Or(reply.Answer, unknown)
	}
	send := func(p payments, id, card string) jobs.Answer {
		return answer(p.Send(t.Context(), id, fmt.Appendf(nil, `{"customer": 1, "cents": 500, "currency": "eur", "card": %q}`, card)))
	}

	for card, want := range map[string][]jobs.Answer{ // to two sends, and then to a lookup
		billing.GoodCard:     {jobs.Applied, jobs.Applied, jobs.Applied},
		billing.DeclinedCard: {jobs.Declined, jobs.Declined, jobs.Declined},
		billing.LossyCard:    {unknown, unknown, jobs.Applied},
		billing.BusyCard:     {jobs.NotApplied, unknown, jobs.NotApplied},
		billing.SlowCard:     {unknown, unknown, jobs.Applied},
		billing.StuckCard:    {unknown, unknown, unknown},
	} {
		id := "op_" + card
		if got := []jobs.Answer{send(p, id, card), send(p, id, card), answer(p.LookUp(t.Context(), id))}; !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", card, got, want)
		}
	}
	if made := len(provider.Payments()); made != 5 {
		t.Errorf("%d payments, want one for each card but the busy one", made)
	}

	wrong := payments{server.URL, "wrong", server.Client()}
	if sent, found := send(wrong, "op_1", billing.GoodCard), answer(wrong.LookUp(t.Context(), "op_1")); sent != jobs.NotApplied || found != unknown {
		t.Errorf("with a wrong secret a send is %q and a lookup %q", sent, found)
	}
	server.Close()
	if got := send(p, "op_2", billing.GoodCard); got != jobs.NotApplied {
		t.Errorf("without a connection a send is %q", got)
	}
}
