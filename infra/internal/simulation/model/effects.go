package model

import (
	"slices"
	"time"
)

// effectAttempts is the documented default.
const effectAttempts = 20

// Account is a provider's account, as a release declares it. The declarations are true.
type Account struct {
	Host    string
	Service string // that owns it
	Window  time.Duration
	LookUp  bool
}

// Promise is the effect that a commit enqueued.
type Promise struct {
	Effect      string // its key, which no other commit uses, landed or not; "" if there is none
	Provider    string
	OrderingKey string
	Callback    bool // its writer had OnReceipt
}

// Delivery is a request that reached a provider.
type Delivery struct {
	Effect   string
	At       time.Time
	Account  Account // as its sender declared it
	LookUp   bool
	Applied  bool // by this request
	Late     bool // it arrived after its sender had stopped waiting
	Declined bool
	Unclear  bool // the sender could not tell whether it was applied
}

// The states of an effect that nothing more happens to.
const (
	Confirmed = "CONFIRMED"
	Declined  = "DECLINED"
	InReview  = "MANUAL_REVIEW"
)

// EffectState is the last state in which an effect was found, and when it was first found so.
type EffectState struct {
	State string
	At    time.Time
}

// judgeEffects compares what the commits promised with the providers' ledgers.
func (j *judge) judgeEffects() {
	deliveries := map[string][]Delivery{}
	for _, d := range j.Deliveries {
		deliveries[d.Effect] = append(deliveries[d.Effect], d)
	}
	type line struct{ provider, orderingKey string }
	last := map[line]Landing{}
	for _, l := range j.Landings {
		if l.Effect == "" {
			continue
		}
		ahead, ordered := last[line{l.Provider, l.OrderingKey}]
		if l.OrderingKey != "" {
			last[line{l.Provider, l.OrderingKey}] = l
		}
		state := j.Effects[ahead.Effect].State
		switch held := ordered && state != Confirmed && state != Declined; {
		case held && len(deliveries[l.Effect]) > 0:
			j.breach(EffectOnce, "%s was sent before %s, which is %s", l.Effect, ahead.Effect, state)
		case held: // the one at the head is judged for it
			j.Seen["effects behind one in review"]++
		default:
			j.judgeEffect(l, deliveries[l.Effect])
		}
		delete(deliveries, l.Effect)
	}
	for effect := range deliveries {
		j.breach(NoOtherEffect, "%s was sent, and no commit holds it", effect)
	}
}

func (j *judge) judgeEffect(l Landing, deliveries []Delivery) {
	applied, declined := 0, false
	for _, d := range deliveries {
		if d.Applied {
			applied++
		}
		if declined = declined || d.Declined; d.Account.Service != l.Service {
			j.breach(EffectOnce, "%s of %s went to %s", l.Effect, l.Service, d.Account.Host)
		}
	}
	found, receipts := j.Effects[l.Effect], j.Receipts[l.Effect]
	switch {
	case applied > 1:
		j.breach(EffectOnce, "%s was applied %d times", l.Effect, applied)
	case found.State == Confirmed && applied == 0, found.State == Declined && (applied > 0 || !declined):
		j.breach(EffectOnce, "%s is %s, and was applied %d times", l.Effect, found.State, applied)
	case receipts > applied, found.State == Confirmed && l.Callback && receipts == 0:
		j.breach(OneReceipt, "%s is %s, and its callback has landed %d times", l.Effect, found.State, receipts)
	case found.State == InReview && !j.mayReview(l, deliveries, found.At):
		j.breach(FairReview, "%s is in review after %d requests", l.Effect, len(deliveries))
	case found.State != Confirmed && found.State != Declined && found.State != InReview:
		j.breach(Drains, "%s is still %q", l.Effect, found.State)
	default:
		j.Seen["effects "+found.State]++
	}
}

// mayReview reports whether the effect can have been in doubt, with no safe way to find out.
func (j *judge) mayReview(l Landing, deliveries []Delivery, by time.Time) bool {
	// A replica that fails between taking an effect and storing the answer leaves it in doubt too.
	interrupted := slices.ContainsFunc(j.Interruptions, func(at time.Time) bool { return !at.Before(l.At) && !at.After(by) })
	if !interrupted && !slices.ContainsFunc(deliveries, func(d Delivery) bool { return d.Unclear }) {
		return false
	}
	accounts := j.accounts(l.Provider, l.At, by)
	if len(accounts) != 1 || len(deliveries) >= effectAttempts || slices.ContainsFunc(deliveries, func(d Delivery) bool { return d.Declined }) {
		return true
	}
	const margin = 10 * time.Minute // a resend must arrive inside the window, and not only set out in it
	findable := accounts[0].LookUp && slices.ContainsFunc(deliveries, func(d Delivery) bool { return d.Applied && !d.Late })
	return !findable && by.Sub(l.At)+margin >= accounts[0].Window
}

// accounts are those that a replica, running at some time between from and to, declared for a provider.
func (j *judge) accounts(provider string, from, to time.Time) (accounts []Account) {
	for _, start := range j.Replicas {
		ended := slices.ContainsFunc(j.Replicas, func(c ReplicaChange) bool {
			return c.Replica == start.Replica && (c.Change == Stopped || c.Change == Died) && c.At.Before(from)
		})
		if start.Change == Started && !start.At.After(to) && !ended && !slices.Contains(accounts, start.Release.Accounts[provider]) {
			accounts = append(accounts, start.Release.Accounts[provider])
		}
	}
	return accounts
}
