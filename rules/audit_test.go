package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestDeadLetterPathThatBreaksWhileRunningIsAnIncident(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	s.unbind("orders.dlq")
	s.run(3 * time.Minute)
	s.restart()
	s.run(2 * time.Minute)
	if f := s.fires(model.NoDeadLetterPath, "dlx"); f.Audit {
		t.Error("it is only an audit finding")
	}
	s.bind("dlx", "orders", "orders.dlq")
	s.run(3 * time.Minute)
	s.clear(model.NoDeadLetterPath)
	if s.ending() != model.Recovered {
		t.Errorf("it ended as %q", s.ending())
	}
}

func TestDeadLetterPathThatNeverWorkedIsAnAuditFinding(t *testing.T) {
	s := newSim(t, "")
	s.unbind("orders.dlq")
	s.run(10 * time.Minute)
	if f := s.fires(model.NoDeadLetterPath); !f.Audit || len(s.opened) > 0 {
		t.Error("it opened an incident")
	}
}
