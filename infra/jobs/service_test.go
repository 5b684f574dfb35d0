package jobs_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/jobs"
)

// Go decides who sends an effect, and SQL whether its key is a repeat. They must agree on what one service is.
func TestAServiceIsFollowedThroughItsDeploymentsAndNoFurther(t *testing.T) {
	// A deployment is written "account/secrets:jobs". The first enqueues, and the last is left running.
	for name, c := range map[string]struct {
		deployments []string
		same        bool
	}{
		"a key, and then a job":             {[]string{"1/:a b", "2/:a b", "2/:a c"}, true},
		"a job, and then a key":             {[]string{"1/:a b", "1/:a c", "2/:a c"}, true},
		"a web tier of long ago":            {[]string{"1/:", "1/:a b", "2/:a b", "2/:a c", "3/:a c"}, true},
		"a secret, without jobs":            {[]string{"/A:", "/AB:", "/B:"}, true},
		"a key and a job at once":           {[]string{"1/:a b", "2/:a c"}, false},
		"another signing secret":            {[]string{"/A:a", "/B:z"}, false},
		"two that once shared a key":        {[]string{"2/:a", "1/:a", "1/:z", "3/:z"}, false},
		"two with a program in between":     {[]string{"1/:a b", "/:a", "2/:a z"}, false},
		"a web tier and another's new keys": {[]string{"1/:", "1/:a b", "2/:a z", "3/:a z"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, processor := newWorld(t), newReceiver(t)
			var configs []jobs.Config
			for _, deployment := range c.deployments {
				credentials, names, _ := strings.Cut(deployment, ":")
				account, secrets, _ := strings.Cut(credentials, "/")
				hook := jobs.Webhook{URL: processor.url}
				if account != "" {
					hook.Header = http.Header{"X-Tenant-Instance-Id": {account}}
				}
				for _, letter := range secrets {
					hook.Secret += " whsec_" + strings.Repeat(string(letter), 32)
				}
				configs = append(configs, paying(hook, strings.Fields(names)...))
				w.start(configs[len(configs)-1])()
			}
			last := configs[len(configs)-1]
			w.queue(configs[0], "k")
			err := w.client(last).Queue(w.pool).Enqueue(t.Context(), charge("k"))
			if errors.Is(err, jobs.ErrKeyConflict) == c.same || c.same && err != nil {
				t.Errorf("the key again: %v", err)
			}

			w.queue(last, "own")
			w.start(last)
			w.await(effects, map[bool]string{true: "k CONFIRMED,own CONFIRMED", false: "k PENDING,own CONFIRMED"}[c.same])
			w.awaitPolls()
			et.Want(t, "sends", processor.sends.Load(), map[bool]int32{true: 2, false: 1}[c.same])
		})
	}
}
