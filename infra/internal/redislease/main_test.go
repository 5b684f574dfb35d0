package redislease_test

import (
	"os"
	"testing"

	"github.com/jobsafety/jobsafety/infra/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }
