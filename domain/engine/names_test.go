package engine_test

import (
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Providers remember these ids, so a new way to derive them would send old effects again.
func TestOperationIDDependsOnProviderAndKeyAlone(t *testing.T) {
	effect := engine.Effect{Provider: "billing", Key: "invoice", OrderingKey: "any", Body: []byte("any")}
	if got := effect.ID(); got != "op_4410708d0ce504db85cd3f3042173aae" {
		t.Errorf("the id is now %s", got)
	}
	scoped := engine.Effect{Namespace: "default", Provider: "billing", Key: "invoice"}
	if got := scoped.ID(); got != "op_7edd549e1ba89dc0365c54bf41ea6e94" {
		t.Errorf("the id in a namespace changed to %s", got)
	}
	if effect.ID() == (engine.Effect{Provider: "bill", Key: "inginvoice"}).ID() {
		t.Error("two providers share an id")
	}
}

func TestJobNameCannotPassForATenant(t *testing.T) {
	tenant := engine.Request{Job: "a", Authority: engine.Authority{Tenant: "b"}}
	if name := (engine.Request{Job: "a/b"}).Leadership(); name == tenant.Leadership() {
		t.Errorf("both lead %q", name)
	}
}
