package initconfig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
	"github.com/thumper/thumper/topology"
)

func queues(vhost string, names ...string) (all []model.Queue) {
	for _, name := range names {
		all = append(all, model.Queue{Declaration: model.Declaration{
			ID: model.QueueID{Vhost: vhost, Name: name}, Type: model.Classic, Durable: true,
			AutoDelete: strings.Contains(name, "tmp"), Arguments: &model.Settings{},
		}})
	}
	return all
}

func deadLetterTo(dlq string, all []model.Queue) []model.Queue {
	for _, q := range all {
		if q.ID.Name != dlq {
			*q.Arguments = model.Settings{DeadLetterExchange: model.Some(""), DeadLetterRoutingKey: model.Some(dlq)}
		}
	}
	return all
}

func draftText(t *testing.T, all []model.Queue) string {
	t.Helper()
	source := rig.Must(config.FromURL("http://thumper:hunter2@rmq:15672"))(t)
	in := topology.Input{Cluster: "default", Queues: all, Topology: &model.Topology{}, Contracts: source.Contracts}
	view := &broker.View{
		Cluster: source.Clusters[0], Inventory: topology.Resolve(in), Snapshot: &model.Snapshot{}, Topology: in.Topology,
	}
	var out strings.Builder
	rig.Check(t, newDraft(view, Certificates{}).Write(&out))
	return out.String()
}

// loadDraft loads the draft as it is printed, and applies it to the queues.
func loadDraft(t *testing.T, all []model.Queue) (*config.Config, *model.Inventory) {
	t.Helper()
	text := draftText(t, all)
	cfg, err := config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", text))
	if err != nil || strings.Contains(text, "hunter2") {
		t.Fatalf("%v\n%.5000s", err, text)
	}
	in := topology.Input{Cluster: "default", Queues: all, Topology: &model.Topology{}, Contracts: cfg.Contracts}
	return cfg, topology.Resolve(in)
}

func TestCertificatesAreReadAsTheConfigWillReadThem(t *testing.T) {
	clean := rig.NewCertificates(t)
	marked := rig.WriteFile(t, t.TempDir(), "ca.pem", "\ufeff"+string(rig.Must(os.ReadFile(clean.CA))(t)))
	settings := rig.Must(Certificates{CA: marked, Cert: clean.Cert, Key: clean.Key}.read())(t)
	if _, err := outbound.TLSConfig(settings); err != nil {
		t.Errorf("a CA file with a byte order mark: %v", err)
	}
	_, err := Certificates{Cert: clean.Cert, Key: "pasted-key"}.read()
	if err == nil || !strings.Contains(err.Error(), "key file") || strings.Contains(err.Error(), "pasted-key") {
		t.Errorf("a key in place of its path: %v", err)
	}
}

func TestTheDraftNamesCertificatesByAbsolutePathAndListsWhatItLeftOut(t *testing.T) {
	draft := &Draft{
		Certificates: Certificates{CA: "ca.pem"}, Uncovered: 2, Unseen: []*model.Problem{{Reason: "vhost\nhidden"}},
	}
	var out strings.Builder
	rig.Check(t, draft.Write(&out))
	for _, want := range []string{
		fmt.Sprintf("\n    tls:\n      ca_file: %q\n\n", rig.Must(filepath.Abs("ca.pem"))(t)),
		"too many to list: 2 queues.\n", "\n# Not seen: vhost?hidden",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestQueuesAreGroupedAsPeopleWould(t *testing.T) {
	for _, c := range []struct {
		name   string
		queues []model.Queue
		want   []string
	}{
		{"an empty broker", nil, nil},
		{"by first word", queues("/", "orders", "orders.paid", "orders-eu", "orders.dlq", "mail.send", "send-sms", "Audit"),
			[]string{
				"[Audit]", "[mail.*]", "[orders orders-* orders.*]", "[send-sms]",
			}},
		{"past a prefix that all share", queues("/", "com.acme.a.1", "com.acme.a.2", "com.acme.a.3", "com.acme.b.1",
			"com.acme.b.2", "com.acme.b.3"), []string{
			"[com.acme.a.*]", "[com.acme.b.*]",
		}},
		{"shards stay together", queues("/", "worker-1", "worker-2", "worker-3", "worker-4", "worker-5", "worker-6"),
			[]string{"[worker-*]"}},
		{"a temporary queue is never named, and does not weaken its group",
			queues("/", "tmpA", "tmp.1", "tmp.2", "a.tmp1", "a.tmp2", "a.work"), []string{
				"[a.*]", "[tmp.*] best-effort",
			}},
		{"tenants share a contract", append(queues("eu", "a.1", "b"), queues("us", "a.2")...),
			[]string{"[a.*] in [eu us]", "[b] in [eu]"}},
		{"a dead-letter queue with no source", queues("/", "a.1", "a.old.dlq", "b.dlq"), []string{"[a.*]", "[b.dlq]"}},
		{"a dead-letter queue of one contract", deadLetterTo("failed", queues("/", "a.1", "a.2", "failed")),
			[]string{"[a.*]"}},
		{"a dead-letter queue of two", deadLetterTo("failed", queues("/", "a.1", "b.1", "failed")),
			[]string{"[a.*]", "[b.*]", "[failed]"}},
		{"a failure queue follows its work queue", queues("/", "a.1", "a.2", "a.3", "a.3_error"), []string{"[a.*]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg, _ := loadDraft(t, c.queues)
			var got []string
			for _, contract := range cfg.Contracts.List {
				text := fmt.Sprintf("%v in %v to %v %s", contract.Queues, contract.Vhost, contract.DeadLetterQueues, contract.Tier)
				got = append(got, strings.NewReplacer(" in []", "", " to []", "", " standard", "").Replace(text))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnyNamesGiveADraftThatCoversEachQueueOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "b", "prod", ".", ".", "-", "_", "/", "*", `\`, "${HOME}", "$", "#", ": ", ", ", `"`, "'",
		"null", "1", "\n", "\u2028", "\uffff", "주문", " ", "{", "&"}
	word := func() (name string) {
		for range 1 + random.IntN(5) {
			name += pieces[random.IntN(len(pieces))]
		}
		return name
	}
	for range 100 {
		var all []model.Queue
		for _, vhost := range []string{"/", "v" + word()} {
			for range random.IntN(80) {
				all = append(all, queues(vhost, word())...)
			}
		}
		_, inventory := loadDraft(t, all)
		for _, p := range inventory.Profiles {
			if !p.HasContract || len(p.Tied) > 0 {
				t.Errorf("%q is covered: %v, with %d ties", p.ID, p.HasContract, len(p.Tied))
			}
		}
		if n := len(inventory.Missing) + len(inventory.Unmatched) + len(inventory.Shadowed); n > 0 {
			t.Errorf("%d contracts or names apply to nothing", n)
		}
	}
}

func TestHugeBrokerGivesADraftWithinTheLimits(t *testing.T) {
	var all []model.Queue
	for i := range 20_000 {
		all = append(all, queues("/", fmt.Sprintf("%0200d", i), fmt.Sprint("orders.", i))...)
	}
	if cfg, _ := loadDraft(t, all); len(cfg.Contracts.List) != 1 || cfg.Contracts.List[0].Queues[0] != "orders.*" {
		t.Errorf("got %d contracts, want the one glob", len(cfg.Contracts.List))
	}
}

func TestTheDraftSuggestsMayLoseOnlyWhereTheBrokerDropsMessages(t *testing.T) {
	all := queues("/", "feed.a", "feed.b", "feed.c", "mail.full", "orders.new", "orders.dlq")
	limit := model.Some[int64](100)
	all[0].Arguments.MessageTTL, all[1].Arguments.MaxLength = limit, limit
	*all[3].Arguments = model.Settings{MaxLength: limit, Overflow: "reject-publish"}
	deadLetterTo("orders.dlq", all[4:])[0].Arguments.MessageTTL = limit
	text := draftText(t, all)
	rig.WantText(t, text, "drops messages from feed.a, feed.b.", "\n    # may_lose: [expired, overflow]\n")
	if n := strings.Count(text, "may_lose"); n != 1 {
		t.Errorf("%d hints in:\n%s", n, text)
	}
	accepted := strings.Replace(text, "# may_lose", "may_lose", 1)
	cfg := rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", accepted)))(t)
	if c := cfg.Contracts.List[0]; !c.Intends(model.LostByExpiry) || !c.Intends(model.LostByOverflow) {
		t.Errorf("got %+v", c)
	}
}

func TestOnlyFrameworksWithNoFailureQueueGetKeysOfTheirOwn(t *testing.T) {
	want := map[string]string{"Celery": "auto discard", "oslo.messaging": "auto discard", "Laravel": "after-work discard"}
	source := rig.Must(config.FromURL("http://thumper:hunter2@rmq:15672"))(t)
	for _, layout := range topologytest.FrameworkLayouts {
		s := topologytest.New()
		layout.Declare(s)
		view := &broker.View{Cluster: source.Clusters[0], Inventory: s.Resolve(), Snapshot: s.Snapshot()}
		var out strings.Builder
		rig.Check(t, newDraft(view, Certificates{}).Write(&out))
		s.Contracts = rig.Must(config.Load(rig.WriteFile(t, t.TempDir(), "thumper.yml", out.String())))(t).Contracts
		for name, role := range layout.Roles() {
			rig.Want(t, name+" has a contract", s.Profile(name).HasContract, true)
			rig.Want(t, "the role of "+name, s.Profile(name).Role, role)
		}
		c, keys := s.Profile(layout.Work).Contract, want[layout.Name]
		if keys == "" {
			keys = "after-work dead-letter"
		}
		rig.Want(t, layout.Name, fmt.Sprintf("%s %s", c.Ack, c.Failures), keys)
	}
}
