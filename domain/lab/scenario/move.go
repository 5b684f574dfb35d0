package scenario

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/trace"
)

// The actors that no script declares: the outbox worker, and the worker that CheckProgress starts.
const (
	RelayName = "relay"
	FreshName = "fresh"
)

// Move is one action in a script.
type Move struct {
	Verb    Verb
	Actor   string // a worker's name, or RelayName
	To      Point
	Region  string
	Version int
	Caption string
}

// Verb is the kind of a move.
type Verb string

// The verbs. Time passes only through Expire and ExpireEffects.
const (
	RunTo           Verb = "run"
	Retry           Verb = "retry"
	Freeze          Verb = "freeze"
	Crash           Verb = "crash"
	Expire          Verb = "expire"
	LoseCounter     Verb = "lose-counter"
	DropReply       Verb = "drop-reply"
	DropCommitReply Verb = "drop-commit-reply"
	ExpireEffects   Verb = "expire-effects"
	RemoveTenant    Verb = "remove-tenant"
	MoveRegion      Verb = "move-region"
	RaiseSchema     Verb = "raise-schema"
	RaiseWriter     Verb = "raise-writer"
	AdvanceEpoch    Verb = "advance-epoch"
	CheckProgress   Verb = "check-progress"
)

// operand is what follows a verb.
type operand string

const (
	nothing      operand = ""
	aWorker      operand = " WORKER"
	aDestination operand = " WORKER [to POINT]"
	aRegion      operand = " REGION"
	aVersion     operand = " VERSION"
)

type grammar struct {
	verb    Verb
	operand operand
	role    trace.Role
	caption string // the default; %s is the operand
}

var grammars = []grammar{
	{RunTo, aDestination, trace.Coordination, "%s runs"},
	{Retry, aDestination, trace.Coordination, "%s retries"},
	{Freeze, aWorker, trace.Coordination, "%s freezes"},
	{Crash, aWorker, trace.Coordination, "%s crashes"},
	{Expire, aWorker, trace.Coordination, "%s's leases expire"},
	{LoseCounter, nothing, trace.Coordination, "Redis loses its counters and leases"},
	{DropReply, nothing, trace.Provider, "The provider's next reply will be lost"},
	{DropCommitReply, nothing, trace.Database, "The reply to the next COMMIT will be lost"},
	{ExpireEffects, nothing, trace.Provider, "The outbox's waits run out"},
	{RemoveTenant, nothing, trace.Database, "The tenant is removed"},
	{MoveRegion, aRegion, trace.Database, "The write home moves to %s"},
	{RaiseSchema, aVersion, trace.Database, "The checkpoint schema goes to %s"},
	{RaiseWriter, aVersion, trace.Database, "The minimum writer goes to %s"},
	{AdvanceEpoch, nothing, trace.Database, "The namespace epoch is advanced"},
	{CheckProgress, nothing, trace.Database, "All leases expire, and a fresh worker tries"},
}

func (v Verb) grammar() grammar {
	return grammars[slices.IndexFunc(grammars, func(g grammar) bool { return g.verb == v })]
}

// operandText is the first word after the verb.
func (m Move) operandText() string {
	if m.Version != 0 {
		return strconv.Itoa(m.Version)
	}
	return m.Actor + m.Region
}

// String is the move as a script spells it, without its caption.
func (m Move) String() string {
	text := strings.TrimSpace(string(m.Verb) + " " + m.operandText())
	if m.To != "" && m.To != Done {
		text += " to " + string(m.To)
	}
	return text
}

// Text is the move's caption, or a plain one if the script gave none.
func (m Move) Text() string {
	if m.Caption != "" {
		return m.Caption
	}
	subject := m.operandText()
	if m.Actor == RelayName {
		subject = "The relay"
	}
	return strings.Replace(m.Verb.grammar().caption, "%s", subject, 1) + destinations[m.To]
}

// MaxVersion bounds writer versions and rollout markers.
const MaxVersion = 1000

// ParseMove reads a move such as "run A to leased".
func (s *Scenario) ParseMove(text string) (Move, error) {
	verb, words, err := parseVerb(text)
	if err != nil {
		return Move{}, err
	}
	move, g := Move{Verb: verb}, verb.grammar()
	switch {
	case g.operand == nothing && len(words) == 0:
	case g.operand == aWorker && len(words) == 1:
		move.Actor, err = input.Choose("worker", words[0], s.Actors(verb))
	case g.operand == aDestination && (len(words) == 1 || len(words) == 3 && input.Fold(words[1]) == "to"):
		if move.Actor, err = input.Choose("worker", words[0], s.Actors(verb)); err == nil {
			move.To, err = parsePoint(move.Actor, words[1:])
		}
	case g.operand == aRegion && len(words) == 1:
		move.Region, err = parseName("a region", strings.ToLower(words[0]))
	case g.operand == aVersion && len(words) == 1:
		var version int64
		version, err = input.ParseNumber("a version", words[0], 1, MaxVersion)
		move.Version = int(version)
	default:
		err = input.Errorf("cannot read the move %s; write: %s%s", input.Quote(text), verb, g.operand)
	}
	return move, err
}

// parseVerb takes "remove tenant" as readily as "remove-tenant".
func parseVerb(text string) (Verb, []string, error) {
	verbs := make([]Verb, len(grammars))
	for i, g := range grammars {
		verbs[i] = g.verb
	}
	words := strings.Fields(text)
	for n := min(3, len(words)); n > 0; n-- {
		if verb, err := input.Choose("move", strings.Join(words[:n], "-"), verbs); err == nil {
			return verb, words[n:], nil
		}
	}
	_, err := input.Choose("move", text, verbs)
	return "", nil, err
}

func parsePoint(actor string, words []string) (Point, error) {
	switch {
	case len(words) == 0:
		return Done, nil
	case actor == RelayName:
		return input.Choose("point for the relay", words[1], RelayPoints)
	default:
		return input.Choose("point", words[1], WorkerPoints)
	}
}

// Actors lists who can be the subject of verb.
func (s *Scenario) Actors(verb Verb) []string {
	var names []string
	for _, w := range s.Workers {
		names = append(names, w.Name)
	}
	if s.HasEffects() && verb != Retry && verb != Expire {
		names = append(names, RelayName)
	}
	return names
}

// ParseMoves reads a comma list, as links carry it. While the moves follow the script, they keep its captions.
func (s *Scenario) ParseMoves(list string) ([]Move, error) {
	texts := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	if len(texts) > MaxMoves {
		return nil, input.Errorf("a run may have %d moves, not %d", MaxMoves, len(texts))
	}
	moves, markers, scripted := make([]Move, len(texts)), rollout{schema: 1, writer: 1}, true
	for i, text := range texts {
		move, err := s.ParseMove(text)
		if err == nil {
			err = markers.apply(move)
		}
		if err != nil {
			return nil, input.Errorf("move %d: %v", i+1, err)
		}
		if scripted = scripted && i < len(s.Moves) && s.Moves[i].String() == move.String(); scripted {
			move = s.Moves[i]
		}
		moves[i] = move
	}
	return moves, nil
}

// JoinMoves is the list that ParseMoves reads.
func JoinMoves(moves []Move) string {
	texts := make([]string, len(moves))
	for i, move := range moves {
		texts[i] = move.String()
	}
	return strings.Join(texts, ",")
}

// MoveUsages shows how each kind of move is written.
func MoveUsages() []string {
	usages := make([]string, len(grammars))
	for i, g := range grammars {
		usages[i] = string(g.verb) + string(g.operand)
	}
	return usages
}

// Role is the server that a move of this kind is mainly about.
func (v Verb) Role() trace.Role { return v.grammar().role }
