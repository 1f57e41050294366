package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestMemoryAlarmFiresBeforeASweepShowsIt(t *testing.T) {
	s := sim.New(t, "")
	s.Orders.Publish(90000)
	s.RunFor(2 * time.Second)
	s.Alarms = []model.Alarm{{Node: "rabbit@b", Rule: model.MemoryAlarm}}
	s.RunFor(time.Second)
	f := s.ExpectFiring(model.MemoryAlarm, "blocked")
	if f.Node != "rabbit@b" || f.Severity != model.Critical || !strings.Contains(f.Cause, "orders (payments)") {
		t.Errorf("got %+v", f)
	}
	s.RunFor(2 * time.Minute)
	s.ExpectFiring(model.MemoryAlarm)
}

func TestAlarmInASweepCountsOnlyWhileTheAlarmsSourceIsDown(t *testing.T) {
	s := sim.New(t, "")
	s.Nodes[0].MemoryAlarm = model.Some(true)
	s.RunFor(10 * time.Second)
	s.ExpectQuiet(model.MemoryAlarm)
	s.AlarmsProblem = sim.Refused
	s.RunFor(10 * time.Second)
	s.ExpectFiring(model.MemoryAlarm)
}

func TestAlarmIsUnknownIfTheNodeIsDownOrDoesNotReportIt(t *testing.T) {
	s := sim.New(t, "")
	s.StopNode(0)
	s.RunFor(10 * time.Second)
	s.ExpectUnknown(model.MemoryAlarm)

	s = sim.New(t, "")
	s.Nodes[0].MemoryAlarm, s.AlarmsProblem = model.Maybe[bool]{}, sim.Refused
	s.RunFor(10 * time.Second)
	s.ExpectUnknown(model.MemoryAlarm)
}
