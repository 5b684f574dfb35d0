package handlers_test

import (
	"errors"
	"net/http"
	"sync"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

// await polls a page until it no longer asks to be.
func (v visitor) await(path string) (page reply) {
	v.t.Helper()
	servertest.Eventually(v.t, path+" to settle", func() bool {
		page = v.htmx("live").get(path)
		return page.find("#poll").Length() == 0
	})
	return page
}

// holdNextOpen keeps the next run from starting until it is released, with err.
func (d *dashboard) holdNextOpen(err error) (release func()) {
	held := make(chan struct{})
	d.worlds.onNextOpen(func() error { <-held; return err })
	release = sync.OnceFunc(func() { close(held) })
	d.t.Cleanup(release)
	return release
}

func TestTheMatrixShowsProgressAndKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	d := start(t, gateOpen)
	v := d.visitor()
	fail := d.holdNextOpen(errors.New("no sandbox"))
	v.get("/unsafe/matrix").expect(http.StatusOK).expectText("#progress", "0 of 225").
		expectCount("#poll, progress", 2).expectCount(`.matrix td a[title$="not played yet"]`, 225)
	servertest.Eventually(t, "a cell", func() bool { return v.get("/unsafe/matrix").find(".matrix .broken").Length() > 0 })
	fail()
	stopped := v.await("/unsafe/matrix").expectText("#progress", "Stopped after", "Go on")

	resumed := v.get("/unsafe/matrix").expectCount("#poll", 1)
	expectEqual(t, "the cells after Go on", resumed.text(".matrix"), stopped.text(".matrix"))
}

func TestASearchWithoutFaultsIsNotGreenAndOffersSome(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	search := "/unsafe/flow/LEASE_OVERRUN/explore?moves=run+A"
	v.post(search).expect(http.StatusSeeOther)
	page := v.await(search).expectText("#search h2", "No fault was tried").expectCount("#search .good", 0)
	v.get(page.attribute("#usual-faults", "href")).expectText("#search", "expire A")
}

func TestASearchThatPassesOffersTheFaultsThatItLacked(t *testing.T) {
	t.Parallel()
	v := start(t, gateOpen).visitor()
	search := "/flow/REGION_PARTITION/explore?moves=advance-epoch"
	v.post(search).expect(http.StatusSeeOther)
	page := v.await(search).expectText("#search", "No violation", "says nothing about others")
	v.get(page.attribute("#usual-faults", "href")).expectText("#search", "advance-epoch", "expire B")
}

func TestTheNoteOnAnotherSearchEndsWithIt(t *testing.T) {
	t.Parallel()
	d := start(t, gateOpen)
	v := d.visitor()
	const first, second = "/flow/DYNAMIC_TENANT/explore", "/flow/STALE_READ/explore"
	release := d.holdNextOpen(nil)
	v.post(first).expect(http.StatusSeeOther)
	v.get(second).expectCount("#other-search, #poll", 2)
	v.post(second).expect(http.StatusTooManyRequests, "One search runs at a time")
	release()
	v.post(first + "/cancel").expect(http.StatusSeeOther)
	v.await(second).expectCount("#other-search", 0)
}

func TestTheWordsOfTheSafeguardPickerFoldAwayWithIt(t *testing.T) {
	t.Parallel()
	const floor = `.words a[href="/glossary#floor"]`
	start(t, gateOpen).visitor().get(overrun+"/explore").expectCount(floor, 1).expectCount("#safeguards "+floor, 1)
}
