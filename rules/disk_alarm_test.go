package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestDiskAlarmFiresAtOnceAndIsNotAMemoryAlarm(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.ExpectQuiet(model.DiskAlarm)
	s.Nodes[2].DiskFree.Value, s.Alarms = sim.GiB, []model.Alarm{{Node: "rabbit@c", Rule: model.DiskAlarm}}
	s.RunFor(time.Second)
	s.ExpectFiring(model.DiskAlarm, "1.0 GiB free", "2.0 GiB")
	s.ExpectNoFinding(model.MemoryAlarm)
	s.ExpectNoFinding(model.Headroom)
}
