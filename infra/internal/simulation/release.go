package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/infra/internal/simulation/model"
)

// The service's jobs, by their first names. The first two add to one balance.
const (
	closeDay = "close-day"
	sweep    = "sweep"
	invoice  = "invoice"
	report   = "report"
)

var jobNames = []string{closeDay, sweep, invoice, report}

func drawPolicies(d dice) map[string]model.Policy {
	return map[string]model.Policy{
		closeDay: {CatchUp: pick(d, 3, 30), Parts: 1},
		sweep:    {CatchUp: 1, MaxAttempts: pick(d, 0, 2), Parts: 3},
		invoice:  {CatchUp: pick(d, 1, 2), Parts: 2},
		report:   {MaxAttempts: 3, Parts: 1},
		refund:   {Parts: 1},
	}
}

// cronExpressions pairs what the engine is told with what that means. Two of them mean the same.
var cronExpressions = map[string]model.Schedule{
	"0 0 * * *":       {Hours: []int{0}},
	"30 2 * * *":      {Minute: 30, Hours: []int{2}}, // skipped and repeated by daylight saving
	"0 0,12 * * *":    {Hours: []int{0, 12}},
	"0 0,8,16 * * *":  {Hours: []int{0, 8, 16}},
	"0 0 * * 1-5":     {Hours: []int{0}, Weekdays: weekdays},
	"0 0 * * MON-FRI": {Hours: []int{0}, Weekdays: weekdays},
	"@monthly":        {Hours: []int{0}, MonthDay: 1},
}

var (
	weekdays = []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday}
	zones    = []string{"UTC", "UTC", "Europe/Paris", "America/New_York", "Asia/Kolkata"}
)

func scheduleOf(expression, zone string) (s model.Schedule, err error) {
	s, known := cronExpressions[expression]
	if !known {
		return s, fmt.Errorf("no job was ever given the schedule %q", expression)
	}
	s.Zone, err = time.LoadLocation(zone)
	return s, err
}

// release is one build of the service.
type release struct {
	number   int
	service  string
	version  int
	jobs     map[string]jobSettings
	ledger   string // the name of the resource that closeDay and sweep share
	accounts map[string]model.Account
	callback bool
	keep     time.Duration
}

type jobSettings struct {
	name, formerName string
	cron, zone       string
	perTenant        bool
}

// The services. The second shares the namespace and a provider's name, as two that set no Namespace do.
const (
	billing   = "billing"
	neighbour = "neighbour"
	refund    = "refund" // the neighbour's only job
)

func firstRelease(d dice) release {
	r := release{service: billing, version: 1, ledger: "ledger", callback: true, keep: 400 * day, jobs: map[string]jobSettings{}}
	for _, job := range jobNames {
		r.jobs[job] = jobSettings{name: job, cron: pick(d, "0 0 * * *", "0 0,12 * * *", "0 0 * * 1-5"), zone: "UTC", perTenant: job == invoice}
	}
	r.accounts = map[string]model.Account{
		"pay":  {Host: "pay-0.test", Service: billing, Window: 3 * day, LookUp: d.IntN(2) == 0},
		"mail": {Host: "mail-0.test", Service: billing},
	}
	return r
}

func neighbourRelease() release {
	return release{
		service: neighbour, keep: 400 * day, jobs: map[string]jobSettings{refund: {name: refund}},
		accounts: map[string]model.Account{"pay": {Host: "pay-neighbour.test", Service: neighbour, Window: 400 * day}},
	}
}

// successor is a copy to change. Releases are numbered across rollbacks, so that new names are never reused.
func (r release) successor(number int) release {
	r.number, r.jobs, r.accounts = number, maps.Clone(r.jobs), maps.Clone(r.accounts)
	return r
}

// A change makes the next release, and says what it did.
type change func(r *release, d dice) string

func changeJob(do func(j *jobSettings, r *release, d dice) string) change {
	return func(r *release, d dice) string {
		job := pick(d, jobNames...)
		settings := r.jobs[job]
		did := do(&settings, r, d)
		r.jobs[job] = settings
		return job + " " + did
	}
}

var (
	changeSchedule = changeJob(func(j *jobSettings, _ *release, d dice) string {
		j.cron = pick(d, slices.DeleteFunc(slices.Sorted(maps.Keys(cronExpressions)), func(cron string) bool { return cron == j.cron })...)
		return "runs at " + j.cron
	})
	changeZone = changeJob(func(j *jobSettings, _ *release, d dice) string {
		j.zone = pick(d, slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return zone == j.zone })...)
		return "runs in " + j.zone
	})
	changeName = changeJob(func(j *jobSettings, r *release, _ dice) string {
		first, _, _ := strings.Cut(j.name, ".")
		j.formerName, j.name = j.name, fmt.Sprintf("%s.%d", first, r.number)
		return "is now called " + j.name
	})
)

func changeResource(r *release, _ dice) string {
	r.ledger = fmt.Sprint("ledger-", r.number)
	return "the ledger's resource is " + r.ledger
}

func changeTenancy(r *release, _ dice) string {
	settings := r.jobs[report]
	settings.perTenant = !settings.perTenant
	r.jobs[report] = settings
	return fmt.Sprint("report has PerTenant ", settings.perTenant)
}

func changeVersion(r *release, _ dice) string {
	r.version++
	return fmt.Sprint("version ", r.version)
}

func changeCallback(r *release, _ dice) string {
	r.callback = !r.callback
	return fmt.Sprint("OnReceipt is set: ", r.callback)
}

func changeKeep(r *release, _ dice) string {
	r.keep = 403*day - r.keep // 3 days or 400
	return fmt.Sprint("KeepKeys is ", r.keep)
}

// changeProvider moves to another account, or has the present one remember new ids for longer.
func changeProvider(r *release, d dice) string {
	name := pick(d, "pay", "pay", "mail")
	account := r.accounts[name]
	if account.Window += 2 * day; d.IntN(3) > 0 {
		account.Host, account.Window, account.LookUp = fmt.Sprintf("%s-%d.test", name, r.number), pick(d, 0, 6*time.Hour, 3*day), d.IntN(2) == 0
	}
	r.accounts[name] = account
	return fmt.Sprintf("%s is %+v", name, account)
}

// forModel says what the release means.
func (r release) forModel() (*model.Release, error) {
	meaning := &model.Release{Version: r.version, Jobs: map[string]model.Definition{}, Accounts: r.accounts}
	for job, settings := range r.jobs {
		schedule, err := scheduleOf(settings.cron, settings.zone)
		if err != nil {
			return nil, err
		}
		meaning.Jobs[job] = model.Definition{Schedule: schedule, PerTenant: settings.perTenant}
	}
	return meaning, nil
}
