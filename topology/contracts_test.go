package topology_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

func owners(contracts []*model.Contract) (names []string) {
	for _, c := range contracts {
		names = append(names, c.Owner)
	}
	return names
}

func TestTheMostSpecificContractWins(t *testing.T) {
	s := topologytest.New()
	for _, name := range []string{"orders", "orders.eu.new", "orders.us", "other", "x.eu.y"} {
		s.Queue(name)
	}
	s.Vhost = "staging"
	s.Queue("orders.us")
	for owner, glob := range map[string]model.Glob{"all": "*", "long": "orders*", "exact": "orders",
		"longer": "orders.eu*", "middle": "*.eu.*", "shadowed": "*new"} {
		s.Contract(owner, model.StandardTier, glob)
	}
	s.Contract("testers", model.BestEffortTier, "orders*").Vhost = model.Globs{"staging"}
	s.Contract("elsewhere", model.CriticalTier, "orders.us").Cluster = model.Globs{"dev*"}
	s.Contract("typo", model.StandardTier, "odrers", "odrers.*").Vhost = model.Globs{"/"}
	equal(t, "owners", summary(s), []string{
		"orders work exact", "orders.eu.new work longer", "orders.us work long", "other work all", "x.eu.y work middle",
		"orders.us work testers"})
	inventory := s.Resolve()
	equal(t, "unmatched", owners(inventory.Unmatched), []string{"typo"})
	equal(t, "shadowed", owners(inventory.Shadowed), []string{"shadowed"})
	equal(t, "named", inventory.Missing,
		[]model.MissingQueue{{ID: model.QueueID{Vhost: "/", Name: "odrers"}, Contract: inventory.Unmatched[0]}})
}

func TestATieTakesTheStricterTier(t *testing.T) {
	s := topologytest.New()
	s.Queue("eu.eu.eu")
	s.Contract("a", model.StandardTier, "eu*", "*eu*")
	s.Contract("b", model.CriticalTier, "*eu")
	p := s.Profile("eu.eu.eu")
	equal(t, "owner", p.Contract.Owner, "b")
	equal(t, "tied", owners(p.Tied), []string{"a"})
}

func TestTheIndexAgreesWithTryingEveryGlob(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		s := topologytest.New()
		for range 10 {
			s.Contract("x", model.StandardTier,
				model.Glob(strings.ReplaceAll(randomKey(r, "a", "ab", "*", "*", "b.")+pick(r, "*", "a"), ".", "")))
		}
		name := strings.ReplaceAll(randomKey(r, "a", "b", "ab"), ".", "") + "a"
		s.Queue(name)
		inventory := s.Resolve()
		for _, c := range s.Contracts.List {
			if unmatched := slices.Contains(inventory.Unmatched, c); unmatched == c.Queues.Match(name) {
				t.Errorf("%v and %q: unmatched is %v", c.Queues, name, unmatched)
			}
		}
	}
}

func TestInternalQueuesAreSkippedUnlessNamed(t *testing.T) {
	s := topologytest.New()
	for _, name := range []string{
		"amq.gen-JzTY20BRgKO-HjmUJj0wLg", "aliveness-test", "celery@a.celery.pidbox", "6c1e.reply.celery.pidbox",
		"celeryev.1", "celery_delayed_27",
		"nsb.delay-level-03", "nsb.v2.delay-level-27", "spring.gen-x", "mqtt-subscription-sensorqos1",
		"stomp-subscription-x", "federation: x -> y",
		"host_Api_bus_yryyyybcnymrnq7qbdqube68nb", "bus-HOST-Client-bzsoyyd5gtar4atebdkgew1snq_skipped",
		model.DrillPrefix + "1.scratch",
		"bus_tickets", "celery", model.OwnPrefix + "photos",
	} {
		s.Queue(name)
	}
	s.Queue("events.anonymous.HjmUJj0wLgJzTY20BRgKO-").AutoDelete = true
	s.Queue("replies").Exclusive = true
	s.Queue(model.TapPrefix + "1")
	s.Queue(model.OwnPrefix + "dlq.1").Exclusive = true
	s.Queue(topology.DrillQueue("1", "work", "payments"))
	s.Contract("all", model.StandardTier, "*", "*.*")
	ordinary := []string{"bus_tickets work all", "celery work all", "thumper.drill.1.work@payments work payments",
		"thumper.photos work all"}
	equal(t, "under a catch-all", summary(s), ordinary)
	s.Contract("iot", model.StandardTier, "mqtt-*", "replies", "thumper.tap.*", "thumper.dlq.1")
	equal(t, "once named", summary(s), slices.Insert(ordinary, 2, "mqtt-subscription-sensorqos1 work iot",
		"replies work iot"))
}
