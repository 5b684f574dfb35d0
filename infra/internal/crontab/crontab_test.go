package crontab_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/crontab"
)

func parse(t *testing.T, expression, name string) (engine.Schedule, *time.Location) {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	schedule, err := crontab.Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return schedule, zone
}

func TestTicks(t *testing.T) {
	for _, c := range []struct{ expression, zone, after, want string }{
		{"30 2 * * *", "America/New_York", "2026-03-07 12:00", "03-08 03:00-04,03-09 02:30-04"},
		{"0,30 2,3 * * *", "America/New_York", "2026-03-07 12:00", "03-08 03:00-04,03-08 03:30-04,03-09 02:00-04"},
		{"30 1 * * *", "America/New_York", "2026-10-31 12:00", "11-01 01:30-04,11-02 01:30-05"},
		{"30 * * * *", "America/New_York", "2026-11-01 00:45", "11-01 01:30-04,11-01 01:30-05,11-01 02:30-05"},
		{"30 * * * *", "America/New_York", "2026-03-08 00:45", "03-08 01:30-05,03-08 03:30-04"},
		{"@daily", "America/Santiago", "2026-09-05 12:00", "09-06 01:00-03,09-07 00:00-03"},
		{"15 2 * * *", "Australia/Lord_Howe", "2026-10-03 12:00", "10-04 02:30+11,10-05 02:15+11"},
		{"0 0 29 2 *", "Europe/Paris", "2026-01-01 00:00", "02-29 00:00+01,02-29 00:00+01"},
		{"0 0 13 * FRI", "UTC", "2026-07-09 00:00", "07-10 00:00+00,07-13 00:00+00,07-17 00:00+00"},
		{"0 0 */2 * 1", "UTC", "2026-07-01 00:00", "07-13 00:00+00,07-27 00:00+00,08-03 00:00+00"},                // Mondays with odd dates
		{"0 0 * * 1/2", "UTC", "2026-07-09 00:00", "07-10 00:00+00,07-12 00:00+00,07-13 00:00+00,07-15 00:00+00"}, // Sunday is 7
		{"0 0 1-31/2 * 1", "UTC", "2026-07-04 00:00", "07-05 00:00+00,07-06 00:00+00,07-07 00:00+00"},
		{"0 0 * * 1-5/2", "UTC", "2026-07-09 00:00", "07-10 00:00+00,07-13 00:00+00,07-15 00:00+00"},
		{"*/60 * * * *", "UTC", "2026-07-01 00:07", "07-01 01:00+00,07-01 02:00+00"},
		{"0 */24 * * *", "America/Santiago", "2026-09-05 12:00", "09-06 01:00-03,09-07 00:00-03"},
		{"0 23 L * *", "Europe/Paris", "2028-01-31 23:00", "02-29 23:00+01,03-31 23:00+02,04-30 23:00+02"},
		{"0 23 l-1 2 *", "UTC", "2027-01-01 00:00", "02-27 23:00+00,02-28 23:00+00"},
		{"0 9 * * MON#1", "UTC", "2026-07-01 00:00", "07-06 09:00+00,08-03 09:00+00,09-07 09:00+00"},
		{"0 9 * * fri#L", "UTC", "2026-07-01 00:00", "07-31 09:00+00,08-28 09:00+00"},
		{"0 9 15 * MON#1", "UTC", "2026-07-01 00:00", "07-06 09:00+00,07-15 09:00+00,08-03 09:00+00"},
		{"0 9 L * MON", "UTC", "2026-07-25 00:00", "07-27 09:00+00,07-31 09:00+00,08-03 09:00+00"},
		{"0 9 LW * *", "UTC", "2026-10-01 00:00", "10-30 09:00+00,11-30 09:00+00"},
		{"@every 1h30m", "UTC", "2026-07-01 00:07", "07-01 01:30+00,07-01 03:00+00"},
	} {
		schedule, zone := parse(t, c.expression, c.zone)
		tick, _ := time.ParseInLocation("2006-01-02 15:04", c.after, zone)
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			tick = schedule.Next(tick)
			got = append(got, tick.In(zone).Format("01-02 15:04-07"))
		}
		if strings.Join(got, ",") != c.want {
			t.Errorf("%s in %s: got %v, want %s", c.expression, c.zone, got, c.want)
		}
	}
}

// Replicas ask from different moments, and must still agree on the ticks.
func TestDailyJobTicksOnceEachDayFromWhereverItIsAsked(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/Dublin", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for _, expression := range []string{"0 0 * * *", "30 1 * * *", "30 2 * * *"} {
			schedule, zone := parse(t, expression, name)
			for _, year := range []int{2026, 2040} {
				tick := schedule.Next(time.Date(year, 1, 1, 12, 0, 0, 0, zone))
				for day := 2; day < 370; day++ {
					if want := time.Date(year, 1, day, 12, 0, 0, 0, zone); tick.In(zone).YearDay() != want.YearDay() {
						t.Fatalf("%s in %s: got %v on %v", expression, name, tick.In(zone), want)
					}
					next := schedule.Next(tick)
					for _, from := range []time.Time{tick.Add(40 * time.Minute), tick.Add(time.Hour), next.Add(-time.Millisecond)} {
						if got := schedule.Next(from); !got.Equal(next) {
							t.Fatalf("%s in %s: got %v after %v, want %v", expression, name, got, from, next)
						}
					}
					tick = next
				}
			}
		}
	}
}

func TestBadExpressionsAreRefused(t *testing.T) {
	for _, expression := range []string{
		" ", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@reboot", "@triggered", "@every", "@every 0s", "@every -1s",
		"@every 1500ms", "TZ=UTC 0 0 * * *", "CRON_TZ=UTC @daily", "*/90 * * * *", "0 1,*/36 * * *", "*/0 * * * *", "0 9 * * MON#6",
	} {
		if _, err := crontab.Parse(expression, time.UTC); err == nil {
			t.Errorf("%q was accepted", expression)
		}
	}
}
