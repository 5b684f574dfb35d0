package drill_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/drill"
	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
)

func TestOptionsAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := drill.Request{Mode: "Unsafe", Workers: " 3", Duration: "30", Seed: "0"}.Parse()
	if want := (drill.Options{Mode: gate.Unsafe, Workers: 3, Duration: 30 * time.Second}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, text := range []string{"90", "90s", "1m30s", "1.5m", "90 seconds", "1.5 MIN"} {
		if got, err := (drill.Request{Duration: text}).Parse(); err != nil || got.Duration != 90*time.Second {
			t.Errorf("%q is %s, %v", text, got.Duration, err)
		}
	}
	got, err = drill.Request{}.Parse()
	if err != nil || got.Mode != gate.Safe || got.Workers != drill.DefaultWorkers || got.Duration != drill.DefaultDuration || got.Seed == 0 {
		t.Errorf("the defaults are %+v, %v", got, err)
	}
}

func TestEveryBadOptionIsNamed(t *testing.T) {
	for request, causes := range map[drill.Request][]string{
		{Mode: "risky", Workers: "1", Duration: "soon", Seed: "-1"}: {"SAFE, UNSAFE", "from 2 to 12", `not "soon"`, "the seed"},

		{Workers: "13"}:    {`not "13"`},
		{Duration: "0"}:    {"from 1s to 15m"},
		{Duration: "1h"}:   {"from 1s to 15m"},
		{Duration: "NaN"}:  {`not "NaN"`},
		{Duration: "-30s"}: {`not "-30s"`},
	} {
		_, err := request.Parse()
		input, _ := errors.AsType[input.Error](err)
		for _, cause := range causes {
			if !strings.Contains(string(input), cause) {
				t.Errorf("%+v: %v, want an input error with %q", request, err, cause)
			}
		}
	}
}
