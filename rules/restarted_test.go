package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestARollingRestartIsOneNoticeWithItsCost(t *testing.T) {
	for persistent, want := range map[int64]string{40: "; 1 queue lost 60 messages", 100: ""} {
		s := lossCases[model.LostByRestart].start(t, ordersContract(""))
		restartWith(s, persistent)
		s.RunFor(time.Minute)
		first := s.ExpectFiring(model.Restarted)
		rig.Want(t, "the first summary", first.Summary, "rabbit@a restarted at 12:02 UTC"+want)
		if want != "" {
			rig.Want(t, "who hears of the loss", expectLossAlert(s, "lost 60 messages", "by a restart").Owner, "payments")
		}
		for _, node := range []int{1, 2} {
			s.RestartNode(node)
			s.RunFor(3*time.Minute, func() { s.ExpectFiring(model.Restarted) })
		}
		last := s.ExpectFiring(model.Restarted)
		rig.Want(t, "the last summary", last.Summary,
			"rabbit@a, rabbit@b, rabbit@c restarted from 12:02 to 12:06 UTC"+want)
		rig.Want(t, "its start", last.Since, first.Since)
		rig.Want(t, "its severity", last.Severity, model.Info)
		rig.Want(t, "its owner", last.Owner, "platform")
		s.RunFor(15 * time.Minute)
		s.ExpectNoFinding(model.Restarted)
	}
}

func TestASlowRollingRestartKeepsItsFirstNodeAndItsCost(t *testing.T) {
	s := afterLoss(t, model.LostByRestart, ordersContract(""))
	for _, node := range []int{1, 2} {
		s.RunFor(8*time.Minute, func() { s.ExpectFiring(model.Restarted) })
		s.RestartNode(node)
	}
	s.RunFor(12 * time.Minute)
	// This is the text that stays in the channel.
	rig.WantText(t, s.Opened[restartOfProd].Findings[0].Summary, "rabbit@a", "rabbit@c", "lost 100 messages")
}

var restartOfProd = model.Subject{Kind: model.ClusterSubject, Cluster: "prod", Name: "prod restart"}

func TestARestartIsNoticedWhateverTheDefaultFor(t *testing.T) {
	for _, wait := range []string{"0s", "2s", "1h"} {
		s := sim.NewWith(t, "defaults: {for: "+wait+"}").WithNodeStats()
		s.RunFor(time.Minute)
		s.RestartNode(0)
		s.RunFor(time.Minute)
		_, opened := s.Opened[restartOfProd]
		rig.Want(t, "a notice with for: "+wait, opened, true)
	}
}

func TestNoNoticeWithoutARestartOfANode(t *testing.T) {
	for name, event := range map[string]func(*sim.Cluster){
		"Thumper restarts": (*sim.Cluster).Restart,
		"the API fails for a moment": func(s *sim.Cluster) {
			s.SweepProblem = sim.Refused
			s.RunFor(10 * time.Second)
			s.SweepProblem = nil
		},
		"an uptime is older than the one before": func(s *sim.Cluster) { s.Nodes[0].Uptime.Value -= 10 * time.Second },
		"a new node joins": func(s *sim.Cluster) {
			s.Nodes = append(s.Nodes, s.Nodes[0])
			s.Nodes[3].Name, s.Nodes[3].Uptime = "rabbit@d", model.Some(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sim.New(t, "").WithNodeStats()
			s.RunFor(time.Minute)
			event(s)
			s.RunFor(10 * time.Minute)
			s.ExpectQuiet(model.Restarted)
		})
	}
}

func TestARestartWithinTheErlangNodeIsFoundByItsLogins(t *testing.T) {
	s := sim.New(t, "").WithNodeStats()
	s.Nodes[1].Logins.Value.All = 50
	s.RunFor(time.Minute)
	s.Nodes[1].Logins.Value.All = 1
	s.RunFor(time.Minute)
	s.ExpectFiring(model.Restarted, "rabbit@b restarted")
}
