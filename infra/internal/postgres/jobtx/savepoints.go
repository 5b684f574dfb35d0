package jobtx

import (
	"errors"
	"slices"
	"strings"
)

// Effects and deferred statements wait in memory until the commit. To undo them with
// the job's other writes, a Tx keeps the same stack of savepoints as PostgreSQL.
type savepoint struct {
	name              string
	effects, deferred int // how many there were
}

type savepointCommand struct {
	verb string // SAVEPOINT, RELEASE or ROLLBACK; empty for any other statement
	name string
}

var errSavepointName = errors.New(`a savepoint needs a plain or a "quoted" name`)

// parseSavepoint reads a statement that is not a plain ROLLBACK.
func parseSavepoint(sql string) (savepointCommand, error) {
	verb, rest := nextWord(sql)
	switch verb {
	case "SAVEPOINT":
	case "ROLLBACK", "RELEASE":
		for word := verb; word != "TO" && word != "RELEASE" && word != ""; {
			word, rest = nextWord(rest)
		}
		// The keyword is optional, and can be the name as well.
		if word, after := nextWord(rest); word == "SAVEPOINT" && skipBlanks(after) != "" {
			rest = after
		}
	default:
		return savepointCommand{}, nil
	}
	name, rest := nextIdentifier(rest)
	if name == "" || strings.HasPrefix(rest, "&") { // U&"…"
		return savepointCommand{}, errSavepointName
	}
	return savepointCommand{verb, name}, nil
}

// follow repeats a command that PostgreSQL has carried out.
func (tx *Tx) follow(command savepointCommand) {
	if command.verb == "SAVEPOINT" {
		tx.savepoints = append(tx.savepoints, savepoint{command.name, len(tx.effects), len(tx.deferred)})
		return
	}
	for i, point := range slices.Backward(tx.savepoints) {
		switch {
		case point.name != command.name:
			continue
		case command.verb == "RELEASE":
			tx.savepoints = tx.savepoints[:i]
		default:
			tx.savepoints = tx.savepoints[:i+1]
			tx.effects = slices.Delete(tx.effects, point.effects, len(tx.effects))
			tx.deferred = slices.Delete(tx.deferred, point.deferred, len(tx.deferred))
			tx.failure, tx.blame = nil, nil
		}
		return
	}
	_ = tx.Refuse(errSavepointName) // PostgreSQL folded the name otherwise, so the stacks no longer agree
}
