package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestDiskAlarmFiresAtOnceAndIsNoMemoryAlarm(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	s.quiet(model.DiskAlarm)
	s.nodes[2].DiskFree.Value, s.alarms = gib, []model.Alarm{{Node: "rabbit@c", Rule: model.DiskAlarm}}
	s.run(time.Second)
	s.fires(model.DiskAlarm, "1.0 GiB free", "2.0 GiB")
	s.clear(model.MemoryAlarm)
	s.clear(model.Headroom)
}
