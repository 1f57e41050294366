package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestMemoryAlarmFiresAtOnceThoughSweepsDoNotKnowYet(t *testing.T) {
	s := newSim(t, "")
	s.orders.publish(90000)
	s.run(2 * time.Second)
	s.alarms = []model.Alarm{{Node: "rabbit@b", Rule: model.MemoryAlarm}}
	s.run(time.Second)
	if f := s.fires(model.MemoryAlarm, "blocked"); f.Node != "rabbit@b" || f.Severity != model.Critical || !strings.Contains(f.Cause, "orders (payments)") {
		t.Errorf("got %+v", f)
	}
	s.run(2 * time.Minute)
	s.fires(model.MemoryAlarm)
}

func TestSweepsLateWordOfAnAlarmCountsOnlyWithoutTheAlarmsLane(t *testing.T) {
	s := newSim(t, "")
	s.nodes[0].MemoryAlarm = model.Some(true)
	s.run(10 * time.Second)
	s.quiet(model.MemoryAlarm)
	s.alarmsProblem = refused
	s.run(10 * time.Second)
	s.fires(model.MemoryAlarm)
}

func TestAlarmOfANodeThatDoesNotRunOrDoesNotSayIsUnknown(t *testing.T) {
	s := newSim(t, "")
	s.stop(0)
	s.run(10 * time.Second)
	s.unknown(model.MemoryAlarm)

	s = newSim(t, "")
	s.nodes[0].MemoryAlarm, s.alarmsProblem = model.Maybe[bool]{}, refused
	s.run(10 * time.Second)
	s.unknown(model.MemoryAlarm)
}
