package collector

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// as makes the fixture's broker answer as a newer version.
func (s *fixture) as(version string) {
	newer := s.As(s.t, version)
	s.cluster.URLs, s.cluster.AMQP = []string{newer.URL}, []string{newer.AMQP}
}

// runFix runs the command at the end of a problem's fix.
func (s *fixture) runFix(problem *model.Problem) {
	s.t.Helper()
	_, command, _ := strings.Cut(problem.Fix, "un: ")
	out, err := s.Shell(command).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", problem.Fix, err, out)
	}
}

func TestHiddenVhostThatAnswers404IsNotDeleted(t *testing.T) {
	t.Parallel()
	broker := rig.NewBroker(t, rig.BrokerOptions{Prometheus: true})
	for _, tags := range []string{"monitoring", "management"} {
		for _, named := range []bool{true, false} {
			for _, usePlugin := range slices.Compact([]bool{tags == "monitoring", false}) {
				t.Run(fmt.Sprintf("%s, named %t, plugin %t", tags, named, usePlugin), func(t *testing.T) {
					s := fixtureIn(t, broker, broker.Vhost(t))
					s.loginAs(tags)
					s.as("4.3.5")
					s.declare("orders", nil)
					s.Permit(t, s.cluster.Username, "/", "^$", "^$", "^$")
					s.Permit(t, s.cluster.Username, s.vhost, "^$", "^$", "^$")
					s.cluster.Plugin.Off = !usePlugin
					if !named {
						s.cluster.Vhosts = nil
					}
					c := newCollector(t, s.cluster)
					rig.Eventually(t, "the source", func() bool { return sweepOf(t, c).Plugin.InUse == usePlugin })
					vhost := func() model.Vhost {
						found, _ := vhostIn(sweepOf(t, c), s.vhost)
						return found
					}

					s.delete("permissions", s.vhost, s.cluster.Username)
					rig.Eventually(t, "the queue to be hidden", func() bool { return len(sweepOf(t, c).Queues) == 0 })
					wantProblem(t, vhost().Problem, "has no permission in vhost", "set_permissions")
					_, err := c.api.QueueBindings(t.Context(), s.id("orders"))
					rig.WantText(t, fmt.Sprint(err), "has no permission in vhost")
					topologyOf(t, c)

					s.delete("vhosts", s.vhost)
					if named {
						wantProblem(t, vhost().Problem, "does not exist")
					} else {
						equal(t, "the deleted vhost", vhost().Name, "")
					}
				})
			}
		}
	}
}

func TestRefusedProbeNamesACommandThatAddsTheLeastAndRemovesNothing(t *testing.T) {
	t.Parallel()
	const configure, read, added = `^thumper\.tap\.`, `^(größe|it's "a" $b\\)$`, `|^(it's\.1|orders)$`
	for version, want := range map[string][3]string{
		"4.3.5": {configure, "^$" + added, read},
		"4.3.0": {configure + added, "^$", read},
	} {
		t.Run(version, func(t *testing.T) {
			s := newFixture(t)
			s.as(version)
			s.declare("orders", nil)
			s.declare("it's.1", nil)
			s.Permit(t, s.cluster.Username, s.vhost, configure, "", read)
			w := run(t, s.cluster)
			w.SetPlan(model.ProbePlan{Probes: []model.QueueID{s.id("it's.1"), s.id("orders")}})
			s.runFix(w.await(model.ProbeSource, "a refusal", failed).Problem)
			var has map[string]string
			rig.Check(t, s.Request(http.MethodGet, rig.Path("permissions", s.vhost, s.cluster.Username), "", &has))
			equal(t, "permissions", [3]string{has["configure"], has["write"], has["read"]}, want)
			w.await(model.ProbeSource, "a probe", succeeded)
		})
	}
}

func TestLavinMQIsRefusedByEverySource(t *testing.T) {
	r := realReplies(t, "4.2.5")
	c := r.collector(t)
	sweepOf(t, c)
	r["overview"] = `{"lavinmq_version":"2.4.0","product_name":"LavinMQ"}`
	delete(r, "health/checks/alarms")
	for _, c := range []*Collector{c, r.collector(t)} {
		for _, seen := range c.Once(t.Context()) {
			wantProblem(t, seen.Problem, "LavinMQ, which Thumper does not support")
		}
	}
}
