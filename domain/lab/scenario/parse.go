package scenario

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/input"
)

// Limits on a script.
const (
	MaxWorkers = 4
	MaxMoves   = 60
	maxTitle   = 80
	maxCaption = 160
	maxStory   = 600
	maxAmount  = 1_000_000_000
)

const (
	defaultHome = "region-a"
	defaultJob  = "monthly-summary"
)

// defaultKey differs between workers, or once-per-tick would mask a missing fence.
func defaultKey(worker string) string { return "run-" + worker }

// Parse reads a scenario file. An error names the file, the line and what would be valid there.
func Parse(file string, data []byte) (*Scenario, error) {
	r := &reader{file: strings.Trim(input.QuotePath(file), `"`)}
	root := r.document(data)
	if root == nil {
		return nil, r.err
	}
	f := r.fields(root, "a scenario", "name", "title", "story", "safeguard", "first-token", "seed",
		"resource", "revision", "home", "region-epoch", "provider", "workers", "moves", "explore")
	for _, required := range []string{"safeguard", "workers", "moves"} {
		if f[required] == nil {
			r.failf(root, "a scenario needs `%s:`", required)
		}
	}
	if r.err != nil {
		return nil, r.err
	}

	s := &Scenario{
		Name:        value(r, f["name"], nameFromFile(file), parseScenarioName),
		Story:       r.text(f["story"], "the story", "", maxStory),
		Without:     r.safeguards(f["safeguard"]),
		FirstToken:  engine.Token(r.number(f["first-token"], "first-token", MaxFirstToken)),
		Seed:        r.number(f["seed"], "seed", maxAmount),
		Resource:    r.name(f["resource"], "a resource", "summary:tenant-a:2026-07"),
		Revision:    r.number(f["revision"], "revision", maxAmount),
		Home:        strings.ToLower(r.name(f["home"], "a region", defaultHome)),
		RegionEpoch: r.number(f["region-epoch"], "region-epoch", maxAmount),
		Provider:    choice(r, f["provider"], "provider", CarefulProvider, CarefulProvider, BlindProvider),
	}
	s.Title = r.text(f["title"], "the title", s.Name, maxTitle)
	r.workers(s, f["workers"])
	if f["resource"] == nil && len(s.Workers) > 0 {
		s.Resource = s.Workers[0].Resource
	}
	if f["resource"] != nil && !slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Resource == s.Resource }) && r.err == nil {
		r.failf(f["resource"], "no worker uses the resource %s; name one that is used, such as %s", input.Quote(s.Resource), input.Quote(s.Workers[0].Resource))
	}
	r.moves(s, f["moves"])
	s.Bounds = r.bounds(f["explore"])
	if r.err != nil {
		return nil, r.err
	}
	return s, nil
}

var (
	scenarioName = regexp.MustCompile(`^[A-Z0-9][A-Z0-9_]{0,63}$`)
	workerName   = regexp.MustCompile(`^[\pL\pN][\pL\pN_-]{0,11}$`)
	notInName    = regexp.MustCompile(`[^A-Z0-9]+`)
)

func parseScenarioName(text string) (string, error) {
	name := strings.ToUpper(strings.ReplaceAll(input.Fold(text), "-", "_"))
	if !scenarioName.MatchString(name) {
		return "", input.Errorf("a name is up to 64 of A-Z, 0-9, _ and -, not %s; free text goes in `title:`", input.Quote(text))
	}
	return name, nil
}

func nameFromFile(file string) string {
	base := strings.ToUpper(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	if name := strings.Trim(notInName.ReplaceAllString(base, "_"), "_"); scenarioName.MatchString(name) {
		return name
	}
	return "UNNAMED"
}

// safeguards reads one name, a comma list or a YAML list.
func (r *reader) safeguards(node *yaml.Node) []Safeguard {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var lists []string
	for _, item := range items {
		lists = append(lists, r.text(item, "a safeguard", "", maxStory))
	}
	safeguards, err := ParseSafeguards(lists...)
	if r.check(node, err); len(safeguards) == 0 {
		r.failf(node, "name at least one safeguard; valid: %s", input.Join(Safeguards(), ", "))
	}
	return safeguards
}

func (r *reader) bounds(node *yaml.Node) Bounds {
	bounds := defaultBounds
	if node != nil {
		r.pairs(node, "explore", func(key, setting *yaml.Node) {
			bounds = value(r, setting, bounds, func(text string) (Bounds, error) { return bounds.With(key.Value, text) })
		})
	}
	return bounds
}

func (r *reader) workers(s *Scenario, node *yaml.Node) {
	r.pairs(node, "workers", func(key, settings *yaml.Node) {
		if !workerName.MatchString(key.Value) || input.Fold(key.Value) == RelayName || input.Fold(key.Value) == "effects" || input.Fold(key.Value) == FreshName {
			r.failf(key, "a worker's name is up to 12 letters, digits, _ and -, other than relay, effects and fresh; not %s", input.Quote(key.Value))
		}
		if len(s.Workers) == MaxWorkers {
			r.failf(key, "a scenario may have %d workers", MaxWorkers)
			return
		}
		f := r.fields(settings, "a worker", "job", "key", "resource", "region", "version", "write", "effect")
		s.Workers = append(s.Workers, Worker{
			Name:     key.Value,
			Job:      r.name(f["job"], "a job", defaultJob),
			Key:      r.name(f["key"], "a key", defaultKey(key.Value)),
			Resource: r.name(f["resource"], "a resource", s.Resource),
			Region:   strings.ToLower(r.name(f["region"], "a region", s.Home)),
			Version:  int(r.number(f["version"], "a version", MaxVersion)),
			Write:    value(r, f["write"], Write{}, parseWrite),
			Effect:   r.name(f["effect"], "an effect's key", ""),
		})
	})
	if len(s.Workers) == 0 {
		r.failf(node, "a scenario needs at least one worker, such as `A: {write: add 10}`")
	}
}

func parseWrite(text string) (Write, error) {
	switch words := strings.Fields(strings.ToLower(text)); {
	case len(words) == 1 && words[0] == string(SetToken):
		return Write{Kind: SetToken}, nil
	case len(words) == 2 && (words[0] == string(Add) || words[0] == string(Set)):
		amount, err := input.ParseNumber("the amount", words[1], -maxAmount, maxAmount)
		return Write{Kind: WriteKind(words[0]), Amount: amount}, err
	}
	return Write{}, input.Errorf("cannot read the write %s; valid: add NUMBER, set NUMBER, token", input.Quote(text))
}

// moves reads items of the form `- move` or `- move: caption`.
func (r *reader) moves(s *Scenario, node *yaml.Node) {
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		r.failf(node, "moves must be a list, with lines such as `- run A to leased`")
		return
	}
	rollout := rollout{schema: 1, writer: 1}
	for i, item := range node.Content {
		if i == MaxMoves {
			r.failf(item, "a scenario may have %d moves", MaxMoves)
		}
		var caption *yaml.Node
		if item.Kind == yaml.MappingNode && len(item.Content) == 2 {
			item, caption = item.Content[0], item.Content[1]
		}
		r.checkNoMoveInside(s, cmp.Or(caption, item))
		move := value(r, item, Move{}, s.ParseMove)
		if r.err != nil {
			return
		}
		move.Caption = r.text(caption, "a caption", "", maxCaption)
		r.check(item, rollout.apply(move))
		s.Moves = append(s.Moves, move)
	}
}

// checkNoMoveInside refuses a move that is indented too far. YAML reads it as more text of the one above, so it would be lost.
func (r *reader) checkNoMoveInside(s *Scenario, node *yaml.Node) {
	if r.err != nil || node.Kind != yaml.ScalarNode || node.Style != 0 {
		return
	}
	indent := func(number int) int { return len(r.line(number)) - len(strings.TrimLeft(r.line(number), " ")) }
	for number := node.Line + 1; number <= len(r.lines); number++ {
		text, isItem := strings.CutPrefix(strings.TrimSpace(r.line(number)), "- ")
		if text != "" && indent(number) <= indent(node.Line) {
			return
		}
		if _, err := s.ParseMove(text); isItem && err == nil {
			r.err = LineError{r.file, number, fmt.Sprintf("this move is indented further than the one on line %d; line up their dashes", node.Line)}
			return
		}
	}
}

// rollout follows the markers through a script, to refuse at once what PostgreSQL would refuse later.
type rollout struct{ schema, writer int }

func (r *rollout) apply(move Move) error {
	switch {
	case move.Verb == RaiseSchema && move.Version < r.schema, move.Verb == RaiseWriter && move.Version < r.writer:
		return input.Errorf("%s would lower a rollout marker; they never go down", move)
	case move.Verb == RaiseWriter && move.Version > r.schema:
		return input.Errorf("the minimum writer may not pass the checkpoint schema; put `raise-schema %d` first", move.Version)
	case move.Verb == RaiseSchema:
		r.schema = move.Version
	case move.Verb == RaiseWriter:
		r.writer = move.Version
	}
	return nil
}
