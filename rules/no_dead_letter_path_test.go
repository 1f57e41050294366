package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestDeadLetterPathThatBreaksWhileRunningIsAnIncident(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.Unbind("orders.dlq")
	s.RunFor(3 * time.Minute)
	s.Restart()
	s.RunFor(2 * time.Minute)
	if f := s.ExpectFiring(model.NoDeadLetterPath, "dlx"); f.Audit {
		t.Error("it is only an audit finding")
	}
	s.Bind("dlx", "orders", "orders.dlq")
	s.RunFor(3 * time.Minute)
	s.ExpectNoFinding(model.NoDeadLetterPath)
	if s.LastEnding() != model.Recovered {
		t.Errorf("it ended as %q", s.LastEnding())
	}
}

func TestDeadLetterPathThatNeverWorkedIsAnAuditFinding(t *testing.T) {
	s := sim.New(t, "")
	s.Unbind("orders.dlq")
	s.RunFor(10 * time.Minute)
	if f := s.ExpectFiring(model.NoDeadLetterPath); !f.Audit || len(s.Opened) > 0 {
		t.Error("it opened an incident")
	}
}
