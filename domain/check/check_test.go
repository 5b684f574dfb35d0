package check

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

var today = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestMistakesNameTheirLineAndWhatIsValid(t *testing.T) {
	const start = "command: run\nschema: s.sql\n"
	for text, want := range map[string]string{
		"":                             "the file is empty",
		"just words":                   "line 1: expected lines of key: value",
		"schema: s.sql":                "command is missing",
		"command: run":                 "schema is missing",
		"command: [a, b]\nsetup: x":    "line 1: command must be a shell command",
		"setup: x\ncommand: echo a: b": "line 2: mapping values are not allowed",
		"command: echo a: b\nsetup: x": "line 1: mapping values are not allowed",
		start + "command: again":       `line 3: "command" is already on line 1`,
		start + "Observe: x":           `line 3: unknown key "Observe"; valid: command, schema`,
		start + "observe:":             "line 3: observe must be a query, or a list",
		start + "observe: []":          "line 3: observe must be a query, or a list",
		start + "lease: 2":             "line 3: lease must be a time with a unit",
		start + "lease: 10m":           "for a longer lease, use expire",
		start + "timeout: -1s":         "line 3: timeout must be a time",
		start + "ticks: [a, a]":        "line 3: ticks must be two different values",
		start + "accept: [doubled]":    `line 3: unknown accept "doubled"; valid: lost`,
		start + "env: [A=1]":           "line 3: env must be indented lines",
		start + "env: {A-B: 1}":        `"A-B" is not a variable's name`,
		start + "---\n" + start:        "one file describes one job",
	} {
		if _, err := Parse([]byte(text), today); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEverySettingOfTheTemplateIsValid(t *testing.T) {
	plain, err := Parse([]byte(Template), today)
	if err != nil || plain.Ticks != [2]string{"2026-02-27", "2026-02-28"} {
		t.Fatalf("%+v, %v", plain, err)
	}
	full, err := Parse([]byte(regexp.MustCompile(`(?m)^# ([a-z]+:|  )`).ReplaceAllString(Template, "$1")), today)
	env := full.Environment([]Variable{{"PROVIDER_URL", "http://p"}})
	if err != nil || full.Lease != 2*time.Second || !full.AcceptLost || full.Ticks[1] != "2026-03-02" || env[1] != "STRIPE_API_BASE=http://p" {
		t.Errorf("%+v, %q, %v", full, env, err)
	}
}

func nameOf(server Server, text string, args ...string) string {
	r, _ := NewRequest(server, []Command{{text, args}})
	return r.ID.Name
}

func TestAStepIsNamedWithoutItsLiterals(t *testing.T) {
	for i, same := range [][2]string{
		{nameOf(Postgres, "UPDATE t SET a = 'it''s; -- x', b = -1.5 WHERE c IN (1, 2, 3) /* 7 */"), nameOf(Postgres, "update t\n set a = $1, b = $2 where c in ($3)", "x")},
		{nameOf(Postgres, `BEGIN; INSERT INTO "t" VALUES (E'\'', $x$;$x$), (true, 2)`), nameOf(Postgres, "INSERT INTO t VALUES ($1, $2)")},
		{nameOf(Postgres, `RELEASE SAVEPOINT "s140231_x1"`), nameOf(Postgres, `RELEASE SAVEPOINT "s99_x2"`)},
		{nameOf(Redis, "EVAL", "return 1", "0"), nameOf(Redis, "EVALSHA", "E0E1F9FABFC9D4800C877A703B823AC0578FF8DB", "0")},
		{nameOf(Redis, "SET", "done:2026-03-01:ada", "1"), nameOf(Redis, "SET", "done:2026-03-02:bob", "2")},
		{nameOf(Provider, "POST /charges/op_ABC/capture?n=1", "", ""), nameOf(Provider, "POST /charges/op_X2/capture", "k", "body")},
	} {
		if same[0] != same[1] || same[0] == "" {
			t.Errorf("%d: %q and %q", i, same[0], same[1])
		}
	}
	for _, name := range []string{
		nameOf(Postgres, "BEGIN ISOLATION LEVEL SERIALIZABLE"), nameOf(Postgres, "SET x = 1; SHOW y;"), nameOf(Postgres, "-- ping"),
		nameOf(Postgres, "SELECT 1"), nameOf(Postgres, "PREPARE p AS DELETE FROM t"), nameOf(Redis, "HELLO", "3"), nameOf(Redis, "SCRIPT", "LOAD", "x"),
	} {
		if name != "" {
			t.Errorf("%q is a step", name)
		}
	}
}

// runOf makes a request of each letter.
func runOf(names string) (run []Request) {
	for i, name := range strings.Split(names, "") {
		run = append(run, Request{ID: StepID{name, 1 + strings.Count(names[:i], name)}})
	}
	return run
}

func TestStepsAreThoseThatRunsShareAndALoopIsShortened(t *testing.T) {
	for want, runs := range map[string][][]Request{
		"a1 b1":                   {runOf("ahb"), runOf("ab"), runOf("ahhb")},
		"s1 i1 c1 i2 c2 i3 i6 c6": {runOf("sicicicicicic")},
		"a1 c1 b1 c2 d1 c3 e1 c4": {runOf("acbcdcec")},
	} {
		var got []string
		for _, step := range sharedSteps(runs...) {
			got = append(got, fmt.Sprint(step.ID.Name, step.ID.Occurrence))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

// resultOf reads rows such as "a 1, b 2".
func resultOf(rows string) result {
	table := Table{Name: "t", Columns: []Column{{Name: "who"}, {Name: "n"}}}
	for row := range strings.SplitSeq(rows, ",") {
		if row != "" {
			table.Rows = append(table.Rows, strings.Fields(row))
		}
	}
	return (&masks{now: today}).apply(Same, rowsOf(Observation{Tables: []Table{table}}))
}

func TestJudge(t *testing.T) {
	numbering := standard{observed: true, right: []result{resultOf("a 1, b 2"), resultOf("b 1, a 2")}, partial: []result{resultOf(""), resultOf("a 1"), resultOf("b 1")}}
	// Here a and b are the items of one tick, c and d those of the other.
	ordered := func(one, other string) standard {
		return standard{observed: true, right: []result{resultOf(one), resultOf(other)}, partial: []result{resultOf("")}}
	}
	gapless, running := ordered("a 1, b 2, c 3, d 4", "c 1, d 2, a 3, b 4"), ordered("a 10, b 30, c 40, d 60", "c 10, d 30, a 40, b 60")
	newerWins, unordered := ordered("a 1, b 1, c 1, d 1", "c 1, d 1"), ordered("a 1, b 2, c 3, d 4", "a 1, b 2, c 3, d 4")
	atMostOnce := standard{observed: true, acceptLost: true, right: []result{resultOf("sum 43")}, partial: []result{resultOf("sum 40")}}
	for _, c := range []struct {
		standard
		got         string
		interrupted bool
		want        grade
	}{
		{numbering, "b 2, a 1", false, right},
		{numbering, "a 2, b 1", false, right},
		{numbering, "a 1, b 1", false, wrong},
		{numbering, "a 1, b 2, b 2", false, wrong},
		{numbering, "a 1", true, wrong},
		{numbering, "a 1, b 3", false, wrong},
		{gapless, "a 1, c 2, d 3, b 4", false, unsure},
		{gapless, "a 1, c 2, d 3, b 2", false, wrong},
		{gapless, "a 1, c 2, d 3", true, wrong},
		{running, "a 10, c 20, d 40, b 60", false, unsure},
		{running, "a 10, c 10, d 30, b 50", false, wrong},
		{newerWins, "a 1, c 1, d 1", false, unsure},
		{newerWins, "a 1, b 1, c 1", false, wrong},
		{unordered, "a 1, c 2, d 3, b 4", false, wrong},
		{atMostOnce, "sum 40", false, right},
		{atMostOnce, "sum 41", true, right},
		{atMostOnce, "sum 41", false, wrong},
		{atMostOnce, "sum 44", true, wrong},
	} {
		if got := c.judge(resultOf(c.got), c.interrupted).grade; got != c.want {
			t.Errorf("%s: grade %d, want %d", c.got, got, c.want)
		}
	}
}

func TestOnlyTimesNearNowAreMaskedInText(t *testing.T) {
	text := fmt.Sprintf("2026-03-01 at 2026-03-01T10:00:00.5+01:00, %d, %d, 4111111111", today.Unix(), today.UnixMilli())
	if got := withoutTimes(text, today); got != "2026-03-01 at *, *, *, 4111111111" {
		t.Error(got)
	}
}
