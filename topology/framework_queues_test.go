package topology_test

import (
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology/frameworks"
)

func TestFrameworkLayoutsGetTheirRolesWithNoConfig(t *testing.T) {
	for _, layout := range topologytest.FrameworkLayouts {
		t.Run(layout.Name, func(t *testing.T) {
			s := topologytest.New()
			layout.Declare(s)
			want := layout.Name
			if frameworks.Named(want) == nil {
				t.Error("the table has no such row")
			} else if layout.Unrecognised {
				want = ""
			}
			roles := map[string]model.Role{}
			for _, p := range s.Resolve().Profiles {
				roles[p.ID.Name] = p.Role
				equal(t, "the subject of "+p.ID.Name, p.Subject.Name, layout.Work)
			}
			equal(t, "the framework", s.Profile(layout.Work).Framework, want)
			equal(t, "roles", roles, layout.Roles())
		})
	}
}

func TestSimilarNamesWithoutTheStructureAreLeftAlone(t *testing.T) {
	s := topologytest.New()
	s.Exchange("events", "topic")
	for _, name := range []string{
		"celery", "failed", "messages", "audit", "error", "mail", "mail.DQ", "mail.XQ", "mail_error", "mail-retry",
		"mail-error", "mail.delay.5", "reply_service", "news_fanout_eu", "wolverine.responses", "city_bus_tickets",
	} {
		s.BoundQueue("events", "x."+name, name)
	}
	s.Exchange("app:events", "fanout")
	s.Endpoint("feed", "fanout", "")
	s.BindExchange("app:events", "", "feed")
	s.Endpoint("reports", "direct", "reports")
	profiles := s.Resolve().Profiles
	equal(t, "watched queues", len(profiles), len(s.Queues))
	for _, p := range profiles {
		equal(t, "the framework of "+p.ID.Name, p.Framework, "")
	}
}

func TestAContractOverridesAFramework(t *testing.T) {
	s := topologytest.New()
	s.Exchange("RebusDirect", "direct")
	for _, name := range []string{"a", "b", "error", "poison"} {
		s.BoundQueue("RebusDirect", name, name)
	}
	s.Contract("x", model.StandardTier, "a").DeadLetterQueues = []string{"poison"}
	equal(t, "with dead_letter_queue", summary(s), []string{
		"a work x", "b work platform", "error dead-letter platform < b", "poison dead-letter x < a",
	})
	s.Contract("x", model.StandardTier, "error").Role = model.WorkRole
	equal(t, "with a role", s.Profile("error").Role, model.WorkRole)
	equal(t, "the failure queues of b", len(s.Profile("b").AppDeadLetterQueues()), 0)
}
