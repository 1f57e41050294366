package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestBlockedConnectionsFoldIntoTheirAlarmAndEndWithIt(t *testing.T) {
	s := sim.New(t, "")
	s.Clients.Blocked.Value, s.Alarms = 4, []model.Alarm{{Node: "rabbit@a", Rule: model.MemoryAlarm}}
	s.Clients.Connections = map[string]model.Connection{
		"a:1 -> b:2": {}, "a:3 -> b:2": {ClientName: "shop", Blocked: true},
	}
	s.RunFor(3*time.Minute + 5*time.Second)
	s.ExpectFiring(model.BlockedConnections, "4 connections blocked", `one is "shop" (a:3)`)

	s.Clients.Blocked.Value, s.Alarms = 0, nil
	s.RunFor(3*time.Minute, func() {
		for _, incident := range s.Loop.Report().Incidents {
			if incident.Subject.Kind == model.ClusterSubject && incident.FoldedInto == nil {
				t.Fatal("an old count of blocked connections became an incident of its own")
			}
		}
	})
	s.ExpectNoFinding(model.BlockedConnections)
}
