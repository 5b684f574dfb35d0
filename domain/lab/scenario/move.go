package scenario

import (
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/input"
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
	return strings.Replace(m.Verb.definition().caption, "%s", subject, 1) + destinations[m.To]
}

// MaxVersion bounds writer versions and rollout markers.
const MaxVersion = 1000

// ParseMove reads a move such as "run A to leased".
func (s *Scenario) ParseMove(text string) (Move, error) {
	verb, words, err := parseVerb(text)
	if err != nil {
		return Move{}, err
	}
	move, g := Move{Verb: verb}, verb.definition()
	switch {
	case g.operand == nothing && len(words) == 0:
	case g.operand == aWorker && len(words) == 1:
		move.Actor, err = s.parseActor(verb, words[0])
	case g.operand == aDestination && (len(words) == 1 || len(words) == 3 && input.Fold(words[1]) == "to"):
		if move.Actor, err = s.parseActor(verb, words[0]); err == nil {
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
	words := strings.Fields(text)
	for n := min(3, len(words)); n > 0; n-- {
		if verb, err := input.Choose("move", strings.Join(words[:n], "-"), Verbs()); err == nil {
			return verb, words[n:], nil
		}
	}
	_, err := input.Choose("move", text, Verbs())
	return "", nil, err
}

func (s *Scenario) parseActor(verb Verb, name string) (string, error) {
	switch {
	case input.Fold(name) != RelayName:
	case !verb.definition().relay:
		return "", input.Errorf("%s takes a worker, not the relay; valid: %s", verb, input.Join(s.Actors(verb), ", "))
	case !s.HasEffects():
		return "", input.Error("the relay delivers effects, and no worker asks for one; give a worker a setting such as `effect: charge-1`")
	}
	return input.Choose("worker", name, s.Actors(verb))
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
