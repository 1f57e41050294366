package browser

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

const (
	mainText = `document.querySelector("main").innerText`
	allGreen = `document.querySelectorAll(".headline.ok, .queues .state.ok").length === 3`
	// greenMarks are the headline, the states and the owners' tiles that say "ok".
	greenMarks = `[...document.querySelectorAll("main .ok")].map(e => e.outerHTML)`
)

func shows(text string) string { return fmt.Sprintf("%s.includes(%q)", mainText, text) }

// watching returns a config for one node's address, with short timers.
func watching(b *rig.Broker, vhost string) string {
	return fmt.Sprintf(`
interval: 500ms
topology_interval: 2s
clusters: [{name: prod, urls: %q, amqp: %q, username: guest, password: guest, vhosts: %q}]
defaults: {for: 1s, resolve_after: 1s}
contracts: [{queues: "on.*", tier: best-effort}]
`, b.URL, b.AMQP, vhost)
}

// watch opens a page, and marks it so that expectNoReload can tell it from a new one.
func (b *browser) watch(t *testing.T, url string) {
	t.Helper()
	b.do(t, chromedp.Navigate(url))
	b.text(t, "window.sameDocument = true")
}

func (b *browser) expectNoReload(t *testing.T) {
	t.Helper()
	b.expect(t, "window.sameDocument", "true")
}

// faults is a cluster of two nodes, and a browser for each of two pages that are open at the same time.
type faults struct {
	first, second *rig.Broker
	left, right   *browser
}

func TestThePageWhileServersFail(t *testing.T) {
	t.Parallel()
	nodes := rig.NewPair(t).Nodes
	f := faults{nodes[0], nodes[1], newBrowser(t), newBrowser(t)}
	f.left.emulate(t, screens[0])
	f.right.emulate(t, screens[0])
	t.Run("two replicas on PostgreSQL", f.replicas)

	// Each Thumper knows one node. When the second node stops, one sees a node down, and the other sees nothing.
	rig.Must(f.first.Channel(t, "/").QueueDeclare("on.first", true, false, false, false, nil))(t)
	rig.Must(f.second.Channel(t, "/").QueueDeclare("on.second", true, false, false, false, nil))(t)
	throughFirst, throughSecond := rig.NewService(t, watching(f.first, "/")), rig.NewService(t, watching(f.second, "/"))
	f.right.watch(t, throughSecond.URL)
	t.Run("a broker hangs and returns", f.hang)

	f.left.watch(t, throughFirst.URL+"/nodes")
	f.left.await(t, `document.querySelectorAll(".node .state.ok").length === 2`)
	f.second.Stop()
	t.Run("a broker stops", func(t *testing.T) { f.expectBlind(t, "stopped") })
	t.Run("a node is down", func(t *testing.T) { f.nodeDown(t, throughFirst.URL) })
}

func (f faults) hang(t *testing.T) {
	f.right.await(t, allGreen)
	pid := rig.Must(f.second.Pid())(t)
	rig.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	f.expectBlind(t, "hangs")
	rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
	f.right.await(t, allGreen)
	f.right.expect(t, `document.querySelectorAll(".stale, #problems, .incident").length`, "0")
	f.right.expectNoReload(t)
}

func (f faults) expectBlind(t *testing.T, name string) {
	f.right.await(t, shows("Cannot see cluster prod"))
	f.right.expect(t, greenMarks, "")
	f.right.await(t, `document.querySelectorAll("tr.stale").length === 2`) // numbers are stale only after three periods
	f.right.expect(t, `document.title.startsWith("(")`, "true")
	f.right.expectNoReload(t)
	f.right.screenshot(t, "broker-"+name)
}

func (f faults) nodeDown(t *testing.T, url string) {
	b := f.left
	node := fmt.Sprintf(`[...document.querySelectorAll(".node")].find(n => n.innerText.includes(%q))`, f.second.Node)
	b.await(t, node+`.querySelector(".state.critical") && `+incidentOf(f.second.Node))
	b.expect(t, node+`.innerText.includes("not running")`, "true")
	b.expect(t, node+`.querySelectorAll(".meter").length`, "0")
	b.expect(t, shows("only 1 of 2 nodes"), "true")
	b.expectNoReload(t)
	b.screenshot(t, "node-down")

	b.do(t, chromedp.Navigate(url))
	b.expect(t, `document.querySelector(".headline").classList.contains("critical")`, "true")
	b.expect(t, rows+`.find(a => a.textContent === "on.second").closest("tr").querySelector(".ok")`, "null")
	b.screenshot(t, "node-down-overview")
}

func (f faults) replicas(t *testing.T) {
	postgres, slack, vhost := rig.SharedPostgres(t), fakeslack.New(t), f.first.Vhost(t)
	ch := f.first.Channel(t, vhost)
	for _, name := range []string{"before.dlq", "after.dlq"} {
		rig.Must(ch.QueueDeclare(name, true, false, false, false, nil))(t)
	}
	config := watching(f.first, vhost) + fmt.Sprintf(`
ledger: {postgres_url: %q}
slack: {token: %q, api_url: %q}
owners: [{name: payments, slack: {channel: "#payments"}}]
default_owner: payments
`, rig.PostgresURL(postgres.Address, postgres.NewDatabase(t)), slack.Token(), slack.APIURL())
	leader := rig.NewService(t, config)
	rig.Eventually(t, "the first replica leads", func() bool {
		return leader.Metrics(t).Sum("thumper_notifier_leader") == 1
	})
	follower := rig.NewService(t, config)
	follower.AwaitSweeps(t, 2)
	fail := func(dlq string) {
		rig.Check(t, ch.Publish("", dlq, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
	}
	fail("before.dlq")

	const follows, sent = "Another replica sends them", "1 dead letter in before.dlq"
	f.left.watch(t, leader.URL+"/notifications")
	f.right.watch(t, follower.URL+"/notifications")
	var timelines []string
	for b, url := range map[*browser]string{f.left: leader.URL, f.right: follower.URL} {
		b.await(t, shows(sent))
		b.expect(t, shows(follows), fmt.Sprint(b == f.right))
		timelines = append(timelines, b.text(t, `document.querySelector(".notification .links a").search`))

		b.do(t, chromedp.Navigate(url+"/sources"))
		b.await(t, `document.querySelector("#receivers .state")?.textContent === "delivering"`)
		b.expect(t, `receivers.innerText.includes("never")`, "false")
		b.expect(t, shows("another replica sends the notifications"), fmt.Sprint(b == f.right))

		b.do(t, chromedp.Navigate(url))
		link := incidentOf("before.dlq") + `?.querySelector(".age a")`
		b.await(t, link)
		b.expect(t, headline, "1 open incident")
		b.text(t, link+".click()")
		b.await(t, `document.querySelector(".timeline")?.innerText.includes("Sent the alert to payments")`)
		timelines = append(timelines, b.text(t, "location.search"))
	}
	for _, timeline := range timelines {
		rig.Want(t, "the timeline's address", timeline, timelines[0])
	}

	f.right.watch(t, follower.URL+"/notifications")
	f.right.screenshot(t, "follower")
	leader.Kill()
	fail("after.dlq")
	f.right.await(t, "!"+shows(follows)+" && "+shows("1 dead letter in after.dlq"))
	f.right.expect(t, shows(sent), "true")
	f.right.expectNoReload(t)
	f.left.await(t, `document.getElementById("offline").checkVisibility()`)

	f.right.do(t, chromedp.Navigate(follower.URL))
	f.right.expect(t, headline, "2 open incidents")
	f.right.expect(t, incidentOf("before.dlq")+`.querySelector(".age a").search`, timelines[0])
}
