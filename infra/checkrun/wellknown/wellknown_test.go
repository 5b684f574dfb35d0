package wellknown

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9/logging"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/trace"
	"github.com/jobsafety/jobsafety/infra/checkrun"
	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(m.Run())
}

// breaks lists the faults that break each design, with the same tick and with different ones.
var breaks = map[check.DesignID][2]string{
	check.RedisLock:         {"freeze redis-loss", "freeze redis-loss"},
	check.UniqueKey:         {"", "freeze redis-loss"},
	check.VersionCheck:      {},
	check.TokenAtWrite:      {"freeze", "freeze redis-loss"},
	check.UniqueInsert:      {},
	check.RowLock:           {},
	check.AdvisoryLock:      {},
	check.AdvisoryElsewhere: {"disconnect", "disconnect"},
	check.RowLease:          {"freeze", "freeze"},
	check.NewKey:            {"freeze crash lost-reply disconnect redis-loss", "freeze crash lost-reply disconnect redis-loss"},
	check.StableKey:         {},
	check.MarkFirst:         {"crash lost-reply", "crash lost-reply"},
	check.Library:           {},
}

// expectTable checks a design in the given cases, or in all.
func expectTable(t testing.TB, servers *checkrun.Servers, d Design, only []check.Case) check.Report {
	report, err := servers.Check(t.Context(), d.Job(), check.Options{EveryCase: true, Only: only})
	if err != nil {
		t.Fatal(err)
	}
	if only == nil && report.Reasons != nil || len(report.Outcomes) <= len(only) {
		t.Errorf("%s has %d outcomes, and the doubts %q", d.ID, len(report.Outcomes), report.Reasons)
	}
	for _, o := range report.Outcomes {
		want := trace.Held
		if slices.Contains(strings.Fields(breaks[d.ID][slices.Index(check.Modes(), o.Mode)]), string(o.Fault)) {
			want = trace.Violated
		}
		if o.Result != want {
			t.Errorf("%s, %s: %s, want %s. %s %s", d.ID, o.Title(), o.Result, want, o.Doubt, describe(o.Finding))
			continue
		}
		if err := errors.Join(o.Recording.Clean.Validate(), o.Recording.Faulty.Validate()); err != nil {
			t.Errorf("%s, %s: %v", d.ID, o.Title(), err)
		}
		if o.Finding != nil && !slices.Contains(check.AdvisedDesigns(), o.Finding.Design) {
			t.Errorf("%s, %s: the advice names %q", d.ID, o.Title(), o.Finding.Design)
		}
	}
	return report
}

func describe(f *check.Finding) string {
	if f == nil {
		return ""
	}
	return strings.Join([]string{f.Step, f.Story, f.Expected, f.Got}, " | ")
}

func start(t testing.TB) *checkrun.Servers {
	servers, err := checkrun.Start(t.Context(), checkrun.Options{ForTests: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = servers.Close() })
	return servers
}

func cases(titles string) (all []check.Case) {
	for title := range strings.FieldsSeq(titles) {
		fault, mode, _ := strings.Cut(title, "/")
		all = append(all, check.Case{Fault: check.Fault(fault), Mode: check.Mode(mode)})
	}
	return all
}

// The whole table takes too long for each commit. These are the cells that set each design apart; BenchmarkTable has all.
func TestDesignsFareAsIsKnown(t *testing.T) {
	t.Parallel()
	servers := start(t)
	for _, d := range All() {
		cell := map[check.DesignID]struct {
			cases  string
			advice check.DesignID
		}{
			check.RedisLock:         {"overlap/same freeze/same redis-loss/same", check.UniqueInsert},
			check.UniqueKey:         {"freeze/same freeze/different", check.VersionCheck},
			check.VersionCheck:      {"freeze/different", ""},
			check.TokenAtWrite:      {"freeze/same", check.UniqueInsert},
			check.UniqueInsert:      {"overlap/same crash/same", ""},
			check.RowLock:           {"overlap/different crash/same", ""},
			check.AdvisoryLock:      {"disconnect/different", ""},
			check.AdvisoryElsewhere: {"disconnect/same", check.AdvisoryLock},
			check.RowLease:          {"freeze/different crash/same", check.VersionCheck},
			check.NewKey:            {"crash/same lost-reply/same", check.StableKey},
			check.StableKey:         {"crash/same lost-reply/same", ""},
			check.MarkFirst:         {"crash/same overlap/same", check.StableKey},
			check.Library:           {"crash/same", ""},
		}[d.ID]
		for _, f := range expectTable(t, servers, d, cases(cell.cases)).Findings {
			if f.Design != cell.advice {
				t.Errorf("%s, %s: the advice is that of %s, want %s: %s", d.ID, f.Case().Title(), f.Design, cell.advice, f.Advice)
			}
		}
	}
}

func BenchmarkTable(b *testing.B) {
	servers := start(b)
	for _, d := range All() {
		b.Run(string(d.ID), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(expectTable(b, servers, d, nil).Schedules), "schedules")
			}
		})
	}
}

func TestAdviceNamesOnlyDesignsThatHold(t *testing.T) {
	t.Parallel()
	for _, id := range check.AdvisedDesigns() {
		if faults, known := breaks[id]; !known || faults != [2]string{} {
			t.Errorf("%s does not hold", id)
		}
	}
}

func TestEachDesignShowsItsCode(t *testing.T) {
	t.Parallel()
	var ids []check.DesignID
	for _, d := range All() {
		if ids = append(ids, d.ID); !strings.Contains(d.Code, "func ") || !strings.HasSuffix(d.Code, "\n}") || strings.Contains(d.Code, "\n\n\n") {
			t.Errorf("%s has the code %q", d.ID, d.Code)
		}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(breaks)), slices.Sorted(slices.Values(ids))); diff != "" {
		t.Error(diff)
	}
}

func TestTheSurveyIsBehindTheGateAndRunsInTheBackground(t *testing.T) {
	t.Parallel()
	designs := slices.DeleteFunc(All(), func(d Design) bool { return d.ID != check.MarkFirst })
	closed := NewSurveyor(gate.Gate{Profiles: []gate.Profile{gate.ProfileLab}}, designs, checkrun.Options{ForTests: true})
	defer closed.Close()
	if survey, err := closed.Survey(); !errors.Is(err, gate.ErrClosed) || survey.Running {
		t.Fatalf("with the gate closed: %+v, %v", survey, err)
	}

	open := NewSurveyor(gate.Gate{Profiles: []gate.Profile{gate.ProfileLabUnsafe}, UnsafeEnabled: true}, designs, checkrun.Options{ForTests: true})
	defer open.Close()
	survey, err := open.Survey()
	if err != nil || !survey.Running || survey.Designs[0].Report != nil {
		t.Fatalf("at first: %+v, %v", survey, err)
	}
	servertest.Eventually(t, "the survey", func() bool { survey, _ = open.Survey(); return !survey.Running })
	if report := survey.Designs[0].Report; survey.Err != nil || report.Verdict != trace.Violated || len(report.Findings) != 4 {
		t.Errorf("at last: %+v, %v", report, survey.Err)
	}
}
