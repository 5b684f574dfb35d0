package drillrun

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/infra/localserver"
)

func TestWithoutServerProgramsTheAdviceIsWhatADrillCanUse(t *testing.T) {
	t.Parallel()
	missing := &localserver.NoProgramsError{Cause: errors.New("found no Redis"), Install: []string{"brew install redis"}}
	text := withOwnAdvice(fmt.Errorf("starting: %w", missing)).Error()
	if !strings.Contains(text, "found no Redis") || !strings.Contains(text, "brew install redis") ||
		strings.Contains(text, "pass ") || strings.Contains(text, "docker compose up") {
		t.Errorf("the error is %q", text)
	}
}
