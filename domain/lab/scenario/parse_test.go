package scenario

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobsafety/jobsafety/domain/input"
)

const sample = `name: SAMPLE
safeguard: fence
workers:
  A: {write: add 10}
  B:
    write: token
    effect: charge-1
moves:
  - run A to leased: A takes both leases
  - expire A
  - run B
  - remove-tenant
  - run relay to called
`

func mustParse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("sample.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return s
}

func TestParseReadsAScript(t *testing.T) {
	s := mustParse(t, sample)
	want := []Move{
		{Verb: RunTo, Actor: "A", To: Leased, Caption: "A takes both leases"},
		{Verb: Expire, Actor: "A"}, {Verb: RunTo, Actor: "B", To: Done}, {Verb: RemoveTenant},
		{Verb: RunTo, Actor: RelayName, To: Called},
	}
	if d := cmp.Diff(want, s.Moves); d != "" {
		t.Error(d)
	}
	if a, b := s.Workers[0], s.Workers[1]; a.Write != (Write{Add, 10}) || b.Effect != "charge-1" || a.Key == b.Key {
		t.Errorf("workers: %+v", s.Workers)
	}
}

// spellings are ways in which people save or type the same file.
var spellings = []func(string) string{
	strings.NewReplacer("safeguard: fence", "Safeguard: FENCE", "name: SAMPLE", "NAME: sample").Replace,
	strings.NewReplacer("run A to leased", "Run a  TO Leased", "remove-tenant", "Remove tenant").Replace,
	strings.NewReplacer("write: add 10", "Write: 'ADD +10'", "relay", "Relay").Replace,
	strings.NewReplacer("\nworkers:", "\n\n# who runs\nworkers: # two", "- expire A", "- expire A:  ").Replace,
	strings.NewReplacer(" ", "\u00a0").Replace,
	func(s string) string { return "---\n" + s },
	func(s string) string { return strings.TrimRight(s, "\n") },
	func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	func(s string) string { return "\uFEFF" + s },
}

func TestEverySpellingReadsAlike(t *testing.T) {
	want := mustParse(t, sample)
	for choice := range 1 << len(spellings) {
		text := sample
		for i, spell := range spellings {
			if choice&(1<<i) != 0 {
				text = spell(text)
			}
		}
		if d := cmp.Diff(want, mustParse(t, text)); d != "" {
			t.Fatalf("%q reads differently:\n%s", text, d)
		}
	}
}

func TestUTF16ReadsAlike(t *testing.T) {
	var saved []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + sample)) {
		saved = append(saved, byte(unit), byte(unit>>8))
	}
	if d := cmp.Diff(mustParse(t, sample), mustParse(t, string(saved))); d != "" {
		t.Error(d)
	}
}

func TestAMistakeGetsItsLineAndWhatIsValid(t *testing.T) {
	for _, test := range []struct{ old, mistake, place, advice string }{
		{"fence", "fense", ":2:", "valid: resource-key, fence"},
		{"safeguard: fence", "safegaurd: fence", ":2:", "valid: name, title"},
		{"safeguard: fence\n", "", ":1:", "needs `safeguard:`"},
		{"SAMPLE", "../etc", ":1:", "free text goes in `title:`"},
		{"add 10}", "add 10", ":5:", "that begins on line 4"},
		{"name: SAMPLE", "title: Incident: double pay", ":1:", "put quotes around"},
		{"  - run B", " - run B", ":11:", "indent with ordinary spaces"},
		{"  - run B", "   - run B", ":11:", "line up their dashes"},
		{"  - expire A", "\n      - expire A", ":11:", "than the one on line 9"},
		{"called\n", "called\n\u2003\u2003- run A\n", ":14:", `\u2003`},
		{"    effect", "   effect", ":7:", "indent with ordinary spaces"},
		{"write: add", "write:\u2003add", ":4:", `\u2003`},
		{"    effect: charge-1\n", "", ":12:", "no worker asks for one"},
		{"expire A", "expire relay", ":10:", "not the relay"},
		{"{write: add 10}\n  B:", "{resource: x}\n  B:\n    resource: x\nresource: y\nexplore:", ":7:", "no worker uses"},
		{"add 10", "add ten", ":4:", "whole number"},
		{"add 10", "DROP TABLE x", ":4:", "valid: add NUMBER"},
		{"  B:", "  a:", ":5:", "already given on line 4"},
		{"  B:", "  relay:", ":5:", "other than relay"},
		{"  B:", "  C:\n  D:\n  E:\n  B:", ":8:", "may have 4 workers"},
		{"charge-1", "\"<b>'\"", ":7:", "letters, digits"},
		{"    write: token", "\twrite: token", ":6:", "indent with ordinary spaces"},
		{"to leased", "to lease", ":9:", "valid: leader, leased"},
		{"A takes both leases", `"\e[2J"`, ":9:", "U+001B"},
		{"A takes both leases", strings.Repeat("x", 161), ":9:", "160 characters"},
		{"A takes both leases", "then: this", ":9:", "put quotes around"},
		{"expire A", "expire C", ":10:", "valid: A, B"},
		{"expire A", "expire", ":10:", "write: expire WORKER"},
		{"expire A", "pause A", ":10:", "valid: run, "},
		{"expire A", "raise-writer 2", ":10:", "`raise-schema 2` first"},
		{"expire A", "&a expire A\n  - *a", ":11:", "aliases are not allowed"},
		{"expire A", "[[[[x]]]]", ":10:", "levels deep"},
		{"  - expire A\n", strings.Repeat("  - expire A\n", 60), ":69:", "may have 60 moves"},
		{"called\n", "called\nexplore: {switches: lots}\n", ":14:", "or write any"},
		{"called\n", "called\n---\nname: B\n", ":14:", "one scenario"},
		{"called\n", "called\n#" + strings.Repeat("x", MaxFileSize), ":", "16 KiB"},
		{"A takes", "caf\xe9", ":", "UTF-8"},
		{sample, "# nothing\n", ":", "empty"},
		{sample, "```yaml\n" + sample + "```", ":1:", "in \"```yaml\""},
		{sample, "just words", ":1:", "name: value"},
	} {
		_, err := Parse("sample.yaml", []byte(strings.Replace(sample, test.old, test.mistake, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "sample.yaml"+test.place) || !strings.Contains(err.Error(), test.advice) {
			t.Errorf("%.40q gave %v; want %s and %q", test.mistake, err, test.place, test.advice)
		}
	}
}

// checkParse holds for any bytes: a printable error that blames the input, or a script within the limits.
func checkParse(t *testing.T, data []byte) {
	s, err := Parse("f.yaml", data)
	if err != nil {
		if _, ok := errors.AsType[input.Error](err); !ok || strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Fatalf("%q gave the error %q", data, err)
		}
		return
	}
	if len(s.Workers) < 1 || len(s.Workers) > MaxWorkers || len(s.Moves) < 1 || len(s.Moves) > MaxMoves {
		t.Fatalf("%q gave %+v", data, s)
	}
	// Saving spells out some defaults, so a file at the size limit may outgrow it.
	if saved, err := Unpack(s.Pack()); len(s.Format()) <= MaxFileSize && (err != nil || !cmp.Equal(s, saved, cmpopts.IgnoreFields(Scenario{}, "Packed"))) {
		t.Fatalf("%q, saved as %q, reads back as %+v, %v", data, s.Format(), saved, err)
	}
	for _, move := range s.Moves {
		again, err := s.ParseMove(move.String())
		if again.Caption = move.Caption; err != nil || again != move {
			t.Fatalf("%+v reads back as %+v, %v", move, again, err)
		}
		if text := s.Title + s.Story + move.Text(); strings.ContainsFunc(text, unicode.IsControl) {
			t.Fatalf("%q lets a control character through: %q", data, text)
		}
	}
}

func builtInFiles(t testing.TB) (files [][]byte) {
	names, _ := fs.Glob(builtIn, "builtin/*.yaml")
	for _, name := range names {
		data, err := builtIn.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	return files
}

func TestDamagedFilesFailCleanly(t *testing.T) {
	random, files := rand.New(rand.NewPCG(41, 42)), builtInFiles(t)
	const junk = "{}[]:-,#&*!|>'\"\\ \t\n\x00\x1b0aZ"
	for range 3000 {
		data := slices.Clone(files[random.IntN(len(files))])
		for range 1 + random.IntN(3) {
			i := random.IntN(len(data) - 8)
			data = slices.Replace(data, i, i+random.IntN(8), junk[random.IntN(len(junk))])
		}
		checkParse(t, data)
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range builtInFiles(f) {
		f.Add(file)
	}
	f.Fuzz(checkParse)
}

func TestUndoRemovesOneMove(t *testing.T) {
	s := mustParse(t, sample)
	moves, err := s.ParseMoves("run A,raise-schema 2,run B,raise-writer 2,expire A")
	if err != nil {
		t.Fatal(err)
	}
	for step, want := range map[int]string{
		3: "run A,raise-schema 2,raise-writer 2,expire A",
		2: "run A,run B,expire A", // the link must stay valid
	} {
		if got := JoinMoves(Spec{Scenario: s, Moves: moves}.Undo(step).Moves); got != want {
			t.Errorf("without step %d the moves are %s, want %s", step, got, want)
		}
	}
}

func TestEachVerbIsWrittenReadAndCaptioned(t *testing.T) {
	s := mustParse(t, sample)
	missing := Verbs()
	for _, move := range s.Candidates(s.StartingAuthority(), func(string) Point { return Start }) {
		if again, err := s.ParseMove(move.String()); err != nil || again != move || strings.Contains(move.Text(), "%") {
			t.Errorf("%q reads back as %+v, %v", move.Text(), again, err)
		}
		missing = slices.DeleteFunc(missing, func(v Verb) bool { return v == move.Verb && v.Class() != "" && v.Role() != "" })
	}
	if len(missing) > 0 {
		t.Errorf("%v lack a candidate, a class or a role", missing)
	}
}
