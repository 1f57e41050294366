package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestBlockedConnectionsFoldIntoTheirAlarmAndGoWithIt(t *testing.T) {
	s := newSim(t, "")
	s.clients.Blocked.Value, s.alarms = 4, []model.Alarm{{Node: "rabbit@a", Rule: model.MemoryAlarm}}
	s.run(3*time.Minute + 5*time.Second)
	s.fires(model.BlockedConnections, "4 connections blocked")

	s.clients.Blocked.Value, s.alarms = 0, nil
	s.run(3*time.Minute, func() {
		for _, incident := range s.loop.Report().Incidents {
			if incident.Subject.Kind == model.ClusterSubject && incident.FoldedInto == nil {
				t.Fatal("an old count of blocked connections became an incident of its own")
			}
		}
	})
	s.clear(model.BlockedConnections)
}
