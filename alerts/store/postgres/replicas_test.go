package postgres

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const replicaConfig = `
interval: 1s
api_token: operator-token-0123456789
ledger: {postgres_url: %q}
slack: {token: %q, app_token: %q, api_url: %q}
clusters: [{name: prod, urls: %q, username: %q, password: %q, vhosts: %q}]
owners: [{name: payments, slack: {channel: "#payments"}}]
contracts: [{queues: "orders*", owner: payments, tier: best-effort, max_ready: 1, for: 1s, resolve_after: 1s}]
`

const (
	leads      = "this replica now sends the notifications"
	handsOver  = "handing over to a replica that sees more"
	cannotSee  = "cannot see the cluster"
	blindAfter = "defaults: {owner: payments, for: %s, resolve_after: 1s}\n"
)

// fixture is what replicas share: a vhost on a real broker, a database and a Slack workspace.
type fixture struct {
	t        *testing.T
	slack    *fakeslack.Server
	vhost    string
	channel  *amqp.Channel
	database string
	// extraConfig is added to each replica's config.
	extraConfig string
}

// replica is a thumper serve that reaches PostgreSQL and the management API through proxies of its own.
type replica struct {
	*rig.Service
	link, brokerLink *rig.Proxy
	api              *client.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	broker := rig.SharedBroker(t)
	s := &fixture{t: t, slack: fakeslack.New(t), vhost: broker.Vhost(t), database: rig.SharedPostgres(t).NewDatabase(t)}
	s.channel = broker.Channel(t, s.vhost)
	return s
}

func (s *fixture) start(linked bool) *replica {
	r := &replica{link: rig.NewProxy(s.t, rig.SharedPostgres(s.t).Address)}
	r.link.Refuse(!linked)
	r.brokerLink = rig.NewProxy(s.t, strings.TrimPrefix(rig.SharedBroker(s.t).URL, "http://"))
	cluster := rig.SharedBroker(s.t).Cluster()
	r.Service = rig.NewService(s.t, fmt.Sprintf(replicaConfig, rig.PostgresURL(r.link.Address, s.database),
		s.slack.Token(), s.slack.AppToken(), s.slack.APIURL(),
		"http://"+r.brokerLink.Address, cluster.Username, cluster.Password.Reveal(), s.vhost)+s.extraConfig)
	r.api = client.New(r.URL, "operator-token-0123456789")
	return r
}

func (s *fixture) fill(queue string) {
	rig.Must(s.channel.QueueDeclare(queue, true, false, false, false, nil))(s.t)
	for range 2 {
		rig.Check(s.t, s.channel.Publish("", queue, false, false, amqp.Publishing{}))
	}
}

// empty consumes the messages. After a purge, the incident would end as lost.
func (s *fixture) empty(queue string) {
	for {
		delivery, ok, err := s.channel.Get(queue, false)
		rig.Check(s.t, err)
		if !ok {
			return
		}
		rig.Check(s.t, delivery.Ack(false))
	}
}

func (s *fixture) openings(queue string) []fakeslack.Message {
	return slices.DeleteFunc(s.slack.In("#payments"), func(m fakeslack.Message) bool {
		return !m.First.Contains(queue) || m.First.Contains("Audit")
	})
}

func (s *fixture) awaitOpening(queue string) fakeslack.Message {
	s.t.Helper()
	rig.Eventually(s.t, queue+" is posted", func() bool { return len(s.openings(queue)) > 0 })
	return s.openings(queue)[0]
}

func (s *fixture) awaitReply(to fakeslack.Message, text string) {
	s.t.Helper()
	rig.Eventually(s.t, "a reply says "+text, func() bool {
		return slices.ContainsFunc(s.slack.Replies(to), func(m fakeslack.Message) bool { return m.Contains(text) })
	})
}

func (s *fixture) expectOpenings(queue string, want int) {
	s.t.Helper()
	if got := len(s.openings(queue)); got != want {
		s.t.Fatalf("%s was opened %d times, want %d", queue, got, want)
	}
}

func (s *fixture) key(queue string) string {
	return model.Subject{Kind: model.QueueSubject, Cluster: "prod", Vhost: s.vhost, Name: queue}.Key()
}

func (r *replica) awaitIncident(t *testing.T, what string, holds func(wire.Incident) bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		return slices.ContainsFunc(rig.Must(r.api.Incidents(t.Context(), ""))(t), holds)
	})
}

func (r *replica) awaitLog(t *testing.T, text string) {
	t.Helper()
	rig.Eventually(t, "the log says "+text, func() bool { return strings.Contains(r.Output(), text) })
}

func checkSignOutIsShared(t *testing.T, at, other *replica) {
	call := func(r *replica, method, path, body string, cookies []*http.Cookie) (int, []*http.Cookie) {
		request := rig.Must(http.NewRequest(method, r.URL+wire.Root+path, strings.NewReader(body)))(t)
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		reply, err := http.DefaultClient.Do(request)
		rig.Check(t, err)
		defer reply.Body.Close()
		return reply.StatusCode, reply.Cookies()
	}
	_, cookies := call(at, "POST", "session", `{"token": "operator-token-0123456789"}`, nil)
	refused := func() bool {
		status, _ := call(other, "DELETE", "silences/none", "", cookies)
		return status == http.StatusUnauthorized
	}
	rig.Want(t, "refused before the sign-out", refused(), false)
	call(at, "DELETE", "session", "", cookies)
	rig.Eventually(t, "the other replica refuses the session", refused)
}

func TestKillingTheLeaderContinuesTheSameThread(t *testing.T) {
	s := newFixture(t)
	leader, follower := s.start(true), s.start(true)
	s.fill("orders")
	opening := s.awaitOpening("orders")
	follower.awaitIncident(t, "the follower sees it", func(wire.Incident) bool { return true })

	rig.Check(t, follower.api.Acknowledge(t.Context(), wire.AcknowledgeRequest{Subject: s.key("orders"), By: "ana"}))
	s.awaitReply(opening, "Acknowledged")
	request := wire.SilenceRequest{Subject: s.key("orders"), Reason: "migration", By: "ana", For: "1h"}
	rig.Must(follower.api.Silence(t.Context(), request))(t)
	hasBoth := func(i wire.Incident) bool { return i.Acknowledged != nil && i.SilencedBy != nil }
	leader.awaitIncident(t, "the leader shows both", hasBoth)
	s.awaitReply(opening, "Silenced")
	if sockets := s.slack.Sockets(); sockets != 1 {
		t.Fatalf("%d replicas hold Slack's socket", sockets)
	}

	checkSignOutIsShared(t, follower, leader)

	leader.Kill()
	killed := time.Now()
	follower.awaitLog(t, leads)
	t.Logf("the follower took over in %s", time.Since(killed))
	s.empty("orders")
	s.awaitReply(opening, "Recovered")
	s.expectOpenings("orders", 1)
}

func TestAFrozenLeaderIsReplacedAndThenFollows(t *testing.T) {
	s := newFixture(t)
	leader := s.start(true)
	s.fill("orders")
	opening := s.awaitOpening("orders")
	follower := s.start(true)

	leader.Signal(syscall.SIGSTOP)
	frozen := time.Now()
	follower.awaitLog(t, leads)
	t.Logf("the follower took over in %s", time.Since(frozen))
	s.empty("orders")
	s.awaitReply(opening, "Recovered")
	leader.Signal(syscall.SIGCONT)
	leader.awaitLog(t, "another replica now sends the notifications")
	leader.awaitLog(t, "incident resolved")
	s.expectOpenings("orders", 1)
	if replies := s.slack.Replies(opening); len(replies) != 1 {
		t.Fatalf("the thread has %d replies", len(replies))
	}
}

func TestWithoutPostgresBothReplicasNotifyAndTheLeaderContinuesItsThread(t *testing.T) {
	s := newFixture(t)
	first := s.start(true)
	second := s.start(false)
	first.link.Refuse(true)
	s.fill("orders")
	rig.Eventually(t, "both have posted it", func() bool { return len(s.openings("orders")) == 2 })

	first.link.Refuse(false)
	first.awaitLog(t, "the ledger is saved again")
	second.link.Refuse(false)
	second.awaitLog(t, "another replica now sends the notifications")
	s.empty("orders")
	rig.Eventually(t, "one of the threads is resolved", func() bool {
		return slices.ContainsFunc(s.openings("orders"), func(m fakeslack.Message) bool {
			return slices.ContainsFunc(s.slack.Replies(m), func(m fakeslack.Message) bool { return m.Contains("Recovered") })
		})
	})
	s.expectOpenings("orders", 2)
}

func TestAFollowerThatLosesPostgresNotifiesFromWhatItLastRead(t *testing.T) {
	s := newFixture(t)
	leader := s.start(true)
	s.fill("orders")
	opening := s.awaitOpening("orders")
	follower := s.start(true)
	follower.link.Refuse(true)
	leader.Kill()
	s.fill("orders-abroad")
	s.awaitOpening("orders-abroad")
	s.empty("orders")
	s.awaitReply(opening, "Recovered")
}

func TestABlindLeaderHandsOverBeforeItReportsBlind(t *testing.T) {
	s := newFixture(t)
	s.extraConfig = fmt.Sprintf(blindAfter, "1m")
	leader, follower := s.start(true), s.start(true)
	s.fill("orders")
	opening := s.awaitOpening("orders")

	leader.brokerLink.Refuse(true)
	cut := time.Now()
	s.fill("orders-abroad")
	leader.awaitLog(t, handsOver)
	follower.awaitLog(t, leads)
	t.Logf("the follower took over in %s", time.Since(cut))
	s.awaitOpening("orders-abroad")
	s.empty("orders")
	s.awaitReply(opening, "Recovered")
	s.expectOpenings("orders-abroad", 1)
	s.expectOpenings("orders", 2) // the name is part of the other one
	s.expectOpenings(cannotSee, 0)
	rig.Eventually(t, "the new leader has no blind finding", func() bool {
		const finding = `(?m)^thumper_finding\{.*rule="blind"`
		has := func(r *replica) bool { return rig.Must(regexp.MatchString(finding, rig.Must(r.Get("/metrics"))(t)))(t) }
		return has(leader) && !has(follower)
	})
}

func TestALeaderStaysWhileAllAreBlindAndTheNextOneClosesItsIncident(t *testing.T) {
	s := newFixture(t)
	s.extraConfig = fmt.Sprintf(blindAfter, "1s")
	leader, follower := s.start(true), s.start(true)
	leader.brokerLink.Refuse(true)
	follower.brokerLink.Refuse(true)
	opening := s.awaitOpening(cannotSee)
	follower.awaitLog(t, "incident opened")
	if strings.Contains(follower.Output(), leads) {
		t.Fatal("a blind follower has taken over")
	}

	follower.brokerLink.Refuse(false)
	follower.awaitLog(t, leads)
	s.awaitReply(opening, "Recovered")
	s.expectOpenings(cannotSee, 1)
	if n := strings.Count(leader.Output(), leads); n != 1 {
		t.Fatalf("the blind replica became the leader %d times", n)
	}
}
