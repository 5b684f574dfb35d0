package frozen

import (
	"fmt"
	"strings"
)

const header = `| The job uses | Holder frozen | Successor, at the thaw | Holder sees | Counter | Outcome |
|---|---|---|---|---|---|
`

func row(trial trial, got outcome, holderSaw string) string {
	successor := string(trial.successor)
	if got.blocked {
		successor = "is blocked"
	}
	verdict := "correct"
	switch {
	case got.twice && got.stale:
		verdict = "**A twice, stale write**"
	case got.twice:
		verdict = "**A twice**"
	case got.stale:
		verdict = "**stale write**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %d | %s |\n", trial.use, trial.frozen, successor, holderSaw, got.counter, verdict)
}

// tables puts the rows of the trials that ran under their contenders' names.
func tables(rows []string) string {
	var out strings.Builder
	var last *contender
	for i, row := range rows {
		if c := trials[i].contender; row != "" && c != last {
			fmt.Fprintf(&out, "\n### %s\n\n%s", c.name, header)
			last = c
		}
		out.WriteString(row)
	}
	return out.String()
}

// section is the text of a page from one heading to the next.
func section(page, heading string) string {
	_, rest, _ := strings.Cut(page, "### "+heading+"\n")
	text, _, _ := strings.Cut(rest, "\n#")
	return text
}
