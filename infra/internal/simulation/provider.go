package simulation

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
)

// ledgerKey is an id at one account. Accounts know nothing of each other.
type ledgerKey struct{ host, id string }

// ledgerEntry is an effect that an account has applied.
type ledgerEntry struct {
	effect     string
	remembered time.Time // until then a repeat is ignored
}

// transport is a provider as one replica reaches it. It answers in the process,
// because a connection that waits for requests would hold time still.
type transport struct {
	life     *life
	replica  *replica
	provider string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	l, ctx := t.life, request.Context()
	delivery := model.Delivery{Account: t.replica.release.accounts[t.provider], LookUp: request.Method == http.MethodGet}
	key := ledgerKey{request.URL.Host, strings.TrimPrefix(request.URL.Path, "/")}
	if !delivery.LookUp {
		body, err := io.ReadAll(request.Body)
		l.check(errors.Join(err, request.Body.Close()))
		delivery.Effect, key.id = string(body), request.Header.Get("Idempotency-Key")
	}
	if !t.replica.network.alive() || ctx.Err() != nil {
		return nil, errors.Join(net.ErrClosed, ctx.Err())
	}
	defer l.busy(t.replica)()
	l.locked(func() { l.aim(t.replica, true) })

	trouble := l.troubleOf(t.provider)
	if trouble != "" {
		l.count(string(trouble))
		l.locked(func() { l.unfinished = true })
	}
	status, err := t.answer(ctx, trouble, key, delivery)
	if err == nil && !t.replica.network.alive() {
		err = net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if status == http.StatusTooManyRequests {
		header.Set("Retry-After", "20")
	}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(key.id)), Request: request}, nil
}

func (t transport) answer(ctx context.Context, trouble Kind, key ledgerKey, d model.Delivery) (status int, err error) {
	l := t.life
	dice := l.diceFor(key.host + key.id)
	switch {
	case trouble == providerIsDown:
		return 0, &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
	case trouble == providerLimitsRate && dice.IntN(4) > 0:
		return http.StatusTooManyRequests, nil
	case d.LookUp:
		return l.lookUp(key, d), nil
	case trouble == providerIsSlow:
		d.Unclear, d.Late = true, true
		l.background.Go(l.arriveLate(dice.between(40*time.Second, 100*time.Second), key, d))
		<-ctx.Done()
		return 0, ctx.Err()
	case trouble == providerLosesReplies && dice.IntN(3) == 0:
		d.Unclear = true
		l.locked(func() { l.deliver(key, d) })
		return http.StatusBadGateway, nil
	case trouble == providerLosesReplies:
		d.Unclear = true
		l.apply(key, d)
		return 0, io.ErrUnexpectedEOF
	default:
		return l.apply(key, d), nil
	}
}

// arriveLate keeps the clock from skipping meanwhile: no provider could be safe from a request that is hours on its way.
func (l *life) arriveLate(after time.Duration, key ledgerKey, d model.Delivery) func() {
	l.locked(func() { l.underWay++ })
	return func() {
		pass(context.Background(), after)
		l.apply(key, d)
		l.locked(func() { l.underWay-- })
	}
}

// apply does what the sender's release declares of the account, and no more. It declines one effect in 16, for good.
func (l *life) apply(key ledgerKey, d model.Delivery) (status int) {
	l.locked(func() {
		now := l.clock.now()
		status, d.Declined = http.StatusOK, strings.HasSuffix(d.Effect, "0")
		if d.Declined {
			status = http.StatusUnprocessableEntity
		} else if d.Applied = !now.Before(l.ledger[key].remembered); d.Applied {
			l.ledger[key] = ledgerEntry{d.Effect, now.Add(d.Account.Window)}
		}
		l.deliver(key, d)
	})
	return status
}

func (l *life) lookUp(key ledgerKey, d model.Delivery) (status int) {
	l.locked(func() {
		status = http.StatusNotFound
		if _, applied := l.ledger[key]; applied {
			status = http.StatusOK
		}
		if d.Effect = l.effectOf[key.id]; d.Effect != "" {
			l.deliver(key, d)
		}
	})
	return status
}

// deliver records a request. The caller holds the lock.
func (l *life) deliver(key ledgerKey, d model.Delivery) {
	d.At, l.effectOf[key.id] = l.clock.now(), d.Effect
	l.history.Deliveries = append(l.history.Deliveries, d)
}
