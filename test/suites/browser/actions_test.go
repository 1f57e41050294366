package browser

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const (
	// sharedDLQ has characters that a URL, an attribute or the page's escaping could change.
	sharedDLQ    = "dead &+<letters>\u202e"
	markup       = "<img src=x onerror=alert(1)>\u202e"
	manyMessages = 1200

	dialogTitle  = `document.querySelector("dialog[open] h2")?.textContent`
	dialogText   = `document.querySelector("dialog").innerText`
	readingTitle = `document.querySelector("#reading h2")?.firstChild.textContent`
	warnsOnLeave = `!dispatchEvent(new Event("beforeunload", {cancelable: true}))`
)

// onCall is a browser whose user has only tokens. It reaches Thumper through a proxy, under a path prefix.
type onCall struct {
	*browser
	base, downloads string
	channel         *amqp.Channel
	// readings counts the inspections that the browser has asked for.
	readings atomic.Int32
	// otherReplica makes the proxy answer a stop as a replica would that does not run the job.
	otherReplica atomic.Bool
	// slow makes the proxy add a rate to each replay, so that it runs until it is stopped.
	slow atomic.Bool
}

func TestFromAlertToEmptyDLQ(t *testing.T) {
	t.Parallel()
	o := newOnCall(t)
	steps := []struct {
		name string
		run  func(*testing.T)
	}{
		{"sign in from the alert's page", o.signIn}, {"acknowledge and silence", o.acknowledgeAndSilence},
		{"open a message", o.openMessage}, {"download", o.download}, {"discard and undo", o.discardAndUndo},
		{"stop a replay, and replay the rest", o.replay}, {"too many groups", o.manyErrors},
		{"a session ends", o.sessionEnds},
		{"the other owner is refused a replay, and discards", o.otherOwner},
	}
	for _, step := range steps {
		if !t.Run(step.name, step.run) {
			t.Fatalf("the page shows:\n%s", o.text(t, "document.body.innerText"))
		}
	}
	for _, message := range o.console() {
		// These are the wrong token, the session that ends, and the stop that another replica gets.
		if !strings.Contains(message, "status of 401") && !strings.Contains(message, "/dlq/jobs/") {
			t.Errorf("the console has: %s", message)
		}
	}
}

func newOnCall(t *testing.T) *onCall {
	b := rig.SharedBroker(t)
	o := &onCall{browser: newBrowser(t), downloads: t.TempDir()}
	vhost := b.Vhost(t)
	o.channel = b.Channel(t, vhost)
	o.addDeadLetters(t)
	tools, password := b.User(t, "monitoring")
	b.Permit(t, tools, vhost, `^thumper\.`, `^(thumper\.|dead |charges$|index$)`, `^(thumper\.|dead )`)
	service := rig.NewService(t, fmt.Sprintf(`
interval: 500ms
clusters:
  - {name: prod, urls: %q, amqp: %q, username: guest, password: guest, vhosts: %q, tools: {username: %s, password: %s}}
owners: [{name: payments, api_token: token-of-payments}, {name: search, api_token: token-of-search}]
default_owner: payments
defaults: {for: 0s}
contracts:
  - {queues: charges, owner: payments, tier: best-effort, max_dead_letters: 0}
  - {queues: index, owner: search, tier: best-effort, max_dead_letters: 0}
`, b.URL, b.AMQP, vhost, tools, password))

	upstream := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(service.URL))(t))
	proxy := httptest.NewServer(http.StripPrefix("/ops", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/dlq/inspect") {
			o.readings.Add(1)
		}
		if o.slow.Load() && strings.HasSuffix(r.URL.Path, "/dlq/replay") {
			body, _ := io.ReadAll(r.Body) // Thumper refuses a part of a request
			body = bytes.Replace(body, []byte(`"yes":true`), []byte(`"yes":true,"rate":50`), 1)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		if o.otherReplica.Load() && strings.Contains(r.URL.Path, "/dlq/jobs/") {
			r.URL.Path += "unknown"
		}
		_ = http.NewResponseController(w).EnableFullDuplex() // an undo is answered while its file arrives
		upstream.ServeHTTP(w, r)
	})))
	t.Cleanup(proxy.Close)
	o.base = proxy.URL + "/ops/"
	o.emulate(t, screens[0])
	rig.Must(chromedp.Call(o.ctx, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: o.downloads}))(t)
	return o
}

// addDeadLetters has the broker dead-letter messages of two owners into one queue.
func (o *onCall) addDeadLetters(t *testing.T) {
	toDLQ := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": sharedDLQ}
	for name, arguments := range map[string]amqp.Table{sharedDLQ: nil, "charges": toDLQ, "index": toDLQ} {
		rig.Must(o.channel.QueueDeclare(name, true, false, false, false, arguments))(t)
	}
	o.fail(t, "charges", "markup", "bad card "+markup, `{"note": "`+markup+`"}`)
	o.fail(t, "charges", "binary", "bad card "+markup, "\xff\x00PNG")
	o.fail(t, "charges", "huge", "bad card "+markup, strings.Repeat("x", 1<<20))
	o.fail(t, "index", "of-search", "mapping conflict", "only for search")
	for i := range manyMessages {
		o.fail(t, "charges", fmt.Sprint(i), "gateway timeout", "{}")
	}
	o.awaitDepth(t, sharedDLQ, manyMessages+4)
}

// fail publishes a message that expires at once.
func (o *onCall) fail(t *testing.T, queue, id, problem, body string) {
	rig.Check(t, o.channel.Publish("", queue, false, false, amqp.Publishing{
		MessageId: id, Expiration: "0", Body: []byte(body), Headers: amqp.Table{"x-error": problem, "attempts": 3},
	}))
}

func (o *onCall) depth(t *testing.T, queue string) int {
	return rig.Must(o.channel.QueueDeclarePassive(queue, true, false, false, false, nil))(t).Messages
}

func (o *onCall) awaitDepth(t *testing.T, queue string, want int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%q holds %d", queue, want), func() bool { return o.depth(t, queue) == want })
}

// control finds a button or a link by the start of its text, within the element that a script selects.
func control(within, label string) string {
	return fmt.Sprintf(`[...%s?.querySelectorAll("button, a") ?? []].find(e => e.textContent.startsWith(%q))`,
		within, label)
}

func inDialog(label string) string { return control(`document.querySelector("dialog[open]")`, label) }
func onPage(label string) string   { return control(`document.getElementById("page")`, label) }

func inGroup(problem, label string) string {
	return control(fmt.Sprintf(`[...document.querySelectorAll("#groups li")].find(e => e.textContent.includes(%q))`,
		problem), label)
}

// press uses the keyboard.
func (o *onCall) press(t *testing.T, control string) {
	t.Helper()
	o.await(t, fmt.Sprintf(`(e => (e?.focus(), e && e === document.activeElement))(%s)`, control))
	o.do(t, chromedp.KeyEvent(kb.Enter))
}

func (o *onCall) awaitText(t *testing.T, script, want string) {
	t.Helper()
	o.await(t, fmt.Sprintf("%s === %q", script, want))
}

// closeResult closes the result of a change, after which the page reads the queue again.
func (o *onCall) closeResult(t *testing.T) {
	t.Helper()
	before := o.readings.Load()
	o.press(t, inDialog("Close"))
	rig.Eventually(t, "the page reads the queue", func() bool { return o.readings.Load() > before })
}

func (o *onCall) enterToken(t *testing.T, name, token string) {
	t.Helper()
	o.await(t, `document.getElementById("token") && document.readyState === "complete"`)
	o.text(t, `document.getElementById("sign-in").reset()`)
	o.do(t, chromedp.SendKeys(chromedp.ID("name"), name), chromedp.SendKeys(chromedp.ID("token"), token+kb.Enter))
}

// fits checks the page, and the dialog if it is open, on a phone.
func (o *onCall) fits(t *testing.T, name string) {
	t.Helper()
	o.screenshot(t, name+"-"+screens[0].name)
	const overflow = `[...document.querySelectorAll("html, dialog, .navbar nav")].map(e => e.scrollWidth - e.clientWidth)`
	o.expect(t, overflow, "0,0,0")
	o.emulate(t, screens[3])
	o.expect(t, overflow, "0,0,0")
	o.screenshot(t, name+"-"+screens[3].name)
	o.emulate(t, screens[0])
}

func (o *onCall) signIn(t *testing.T) {
	rig.Eventually(t, "the dead letters are an incident", func() bool {
		o.do(t, chromedp.Navigate(o.base+"incidents?rule=dead-letters"))
		return o.text(t, `document.querySelector(".incident a[data-reads]") !== null`) == "true"
	})
	o.expect(t, `document.querySelectorAll("[data-action]").length`, "0")
	o.press(t, `document.querySelector(".card-actions a[data-reads]")`)
	o.press(t, control(`document.getElementById("actions-off")`, "Sign in"))
	o.enterToken(t, "Ada", "wrong")
	o.awaitText(t, `document.querySelector(".failure").textContent`, "The token is not one of those in the config.")
	o.fits(t, "sign-in")
	rig.Want(t, "readings before the sign-in", o.readings.Load(), 0)

	o.enterToken(t, "Ada", "token-of-payments")
	o.awaitText(t, readingTitle, "1,203 messages in 2 groups")
	o.expect(t, `document.querySelector("#session span").textContent`, "Ada for payments")
	o.expect(t, `document.body.innerText.includes("mapping conflict")`, "false")
}

func (o *onCall) acknowledgeAndSilence(t *testing.T) {
	deadLetters := o.text(t, "location")
	o.do(t, chromedp.Navigate(o.base+"incidents?rule=dead-letters"))
	o.fits(t, "incident-actions")
	o.press(t, onPage("Acknowledge"))
	o.await(t, `/Acknowledged.* by Ada/.test(document.body.innerText) && !`+onPage("Acknowledge"))
	o.press(t, onPage("Silence…"))
	o.do(t, chromedp.KeyEvent("gateway is down"+kb.Enter))
	o.await(t, `document.querySelector(".incident").textContent.includes("gateway is down")`)

	o.do(t, chromedp.Navigate(o.base+"silences"))
	o.press(t, onPage("End now"))
	o.await(t, `document.body.innerText.includes("Nothing is silenced")`)
	o.press(t, `document.querySelector("#add-silence summary")`)
	o.do(t, chromedp.SendKeys(chromedp.CSS("[name=queues]"), "charges"))
	o.text(t, "refresh()")
	o.do(t, chromedp.SendKeys(chromedp.CSS("[name=reason]"), "deploy"+kb.Enter))
	o.await(t, `/charges.*deploy.*Ada/s.test(document.getElementById("silences").innerText)`)
	o.fits(t, "silence-form")

	// An address that is only opened, as from another site, reads nothing.
	o.do(t, chromedp.Navigate(deadLetters))
	o.expect(t, `Boolean(`+onPage("Read the queue")+`)`, "true")
	o.press(t, onPage("Read the queue"))
	o.awaitText(t, readingTitle, "1,203 messages in 2 groups")
	o.fits(t, "dead-letters")
}

func (o *onCall) openMessage(t *testing.T) {
	o.press(t, inGroup("bad card", "Messages"))
	o.awaitText(t, dialogTitle, "3 messages")
	o.fits(t, "message")
	o.text(t, `document.querySelectorAll("dialog details").forEach(e => e.open = true)`)
	rig.WantText(t, o.text(t, dialogText), `{"note": "<img src=x onerror=alert(1)>\u202e"}`, "ff 00 50 4e 47",
		"1,048,576 bytes", "the first 2,048 bytes", "routing_key", "attempts\n3")
	o.expect(t, `[document.querySelectorAll("main img, dialog img").length, /\u202e/.test(document.body.innerText)]`,
		"0,false")
	o.fits(t, "messages")

	o.awaitRefresh(t)
	o.expect(t, "["+dialogTitle+", "+readingTitle+"]", "3 messages,1,203 messages in 2 groups")
	rig.Want(t, "readings", o.readings.Load(), 3)
	o.do(t, chromedp.KeyEvent(kb.Escape))
	o.await(t, "document.activeElement === "+inGroup("bad card", "Messages"))
}

// expectFile checks that a download has the three messages of the small group, whole, and removes it.
func (o *onCall) expectFile(t *testing.T) {
	t.Helper()
	var files []string
	rig.Eventually(t, "a file has been saved", func() bool {
		files = rig.Must(filepath.Glob(filepath.Join(o.downloads, "*.jsonl")))(t)
		return len(files) == 1
	})
	sizes := map[string]int{}
	for line := range strings.Lines(string(rig.Must(os.ReadFile(files[0]))(t))) {
		var m struct {
			ID     string `json:"message_id"`
			Body   string `json:"body"`
			Binary []byte `json:"body_base64"`
		}
		rig.Check(t, json.Unmarshal([]byte(line), &m))
		sizes[m.ID] += len(m.Body) + len(m.Binary)
	}
	rig.Want(t, "the bodies' sizes", fmt.Sprint(sizes), "map[binary:5 huge:1048576 markup:43]")
	rig.Check(t, os.Remove(files[0]))
}

func (o *onCall) download(t *testing.T) {
	o.press(t, inGroup("bad card", "Download"))
	o.press(t, inDialog("Download"))
	o.awaitText(t, dialogTitle, "Downloaded 3 messages")
	o.expectFile(t)
	o.press(t, inDialog("Close"))
}

func (o *onCall) discardAndUndo(t *testing.T) {
	o.expect(t, `document.querySelector("#depth").checkVisibility()`, "false") // the reading's count is newer
	o.press(t, inGroup("bad card", "Discard"))
	o.awaitText(t, dialogTitle, "Discard 3 messages?")
	o.fits(t, "discard-preview")
	o.awaitDepth(t, sharedDLQ, manyMessages+4)
	// A double click, whose second half lands on the Stop button.
	o.text(t, inDialog("Discard")+`.click(), `+inDialog("Stop")+`.dispatchEvent(new MouseEvent("click", {detail: 2}))`)
	o.awaitText(t, dialogTitle, "Discarded 3 messages")
	o.awaitDepth(t, sharedDLQ, manyMessages+1)
	o.fits(t, "discarded")
	o.press(t, inDialog("Download the saved copy"))
	o.expectFile(t)

	o.press(t, inDialog("Undo"))
	o.press(t, inDialog("Back into this queue"))
	o.awaitText(t, dialogTitle, "Replay 3 messages?")
	o.awaitText(t, `document.querySelector("dialog .moves").innerText.slice(0, 26)`, "3 messages will go to dead")
	o.press(t, inDialog("Cancel"))
	o.awaitText(t, readingTitle, "1,200 messages in 1 group")
	o.press(t, `document.querySelector("#recent-actions [data-action=undo]")`)
	o.press(t, inDialog("To the queues where they failed"))
	o.press(t, inDialog("Replay 3 messages"))
	o.awaitText(t, dialogTitle, "Replayed 3 messages")
	o.awaitDepth(t, "charges", 3)
	o.closeResult(t)
	o.awaitText(t, readingTitle, "1,200 messages in 1 group")
}

func (o *onCall) replay(t *testing.T) {
	o.slow.Store(true)
	o.press(t, onPage("Replay all"))
	o.awaitText(t, dialogTitle, "Replay 1,200 messages?")
	o.fits(t, "replay-preview")
	o.press(t, inDialog("Replay"))
	o.await(t, `document.querySelector("dialog progress").value > 0`)
	o.expect(t, warnsOnLeave, "true")
	o.press(t, inDialog("Stop"))
	o.await(t, dialogTitle+`.startsWith("Stopped. Replayed ")`)
	o.expect(t, warnsOnLeave, "false")
	var moved int
	rig.Must(fmt.Sscanf(o.text(t, dialogTitle), "Stopped. Replayed %d", &moved))(t)
	o.awaitDepth(t, sharedDLQ, manyMessages+1-moved)

	o.otherReplica.Store(true)
	o.closeResult(t)
	o.press(t, onPage("Replay all"))
	o.press(t, inDialog("Replay"))
	o.await(t, `document.querySelector("dialog progress").value > 0`)
	o.press(t, inDialog("Stop"))
	o.awaitText(t, dialogTitle, "Stopped. The result is not known")
	o.await(t, `(refresh(), document.getElementById("recent-actions").textContent.split("It was stopped").length === 3)`)
	o.slow.Store(false)

	o.closeResult(t)
	o.press(t, inGroup("gateway timeout", "Replay"))
	o.press(t, inDialog("Replay"))
	o.closeResult(t)
	o.awaitText(t, readingTitle, "No dead letters of yours")
	o.awaitDepth(t, "charges", manyMessages+3)
}

// manyErrors has more groups than the server lists.
func (o *onCall) manyErrors(t *testing.T) {
	rig.Must(o.channel.QueuePurge("charges", false))(t) // only a message at the head expires
	for i := range 205 {
		o.fail(t, "charges", "", fmt.Sprintf("order %d is unknown", i), "{}")
	}
	o.awaitDepth(t, sharedDLQ, 206)
	o.press(t, onPage("Read again"))
	o.awaitText(t, readingTitle, "205 messages in 201 groups")
	o.expect(t, `[...document.querySelectorAll("#groups li:not(:has(button)) .error-text")].map(e => e.textContent)`,
		"(other)")
	o.press(t, onPage("Discard all"))
	o.press(t, inDialog("Discard 205"))
	o.closeResult(t)
	o.awaitText(t, readingTitle, "No dead letters of yours")
}

func (o *onCall) sessionEnds(t *testing.T) {
	o.text(t, `fetch("api/v1/session", {method: "DELETE"}).then(readQueue)`)
	o.enterToken(t, "Sam", "token-of-search")
	o.awaitText(t, readingTitle, "1 message in 1 group")
	o.expect(t, `Boolean(`+onPage("Undo")+`)`, "false")
}

func (o *onCall) otherOwner(t *testing.T) {
	rig.Must(o.channel.QueueDelete("index", false, false, false))(t)
	rig.Must(o.channel.QueueDeclare("index", true, false, false, false, amqp.Table{
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": sharedDLQ, "x-expires": 600_000,
	}))(t)
	o.press(t, onPage("Replay all"))
	o.awaitText(t, dialogTitle, "No message can be replayed")
	rig.WantText(t, o.text(t, dialogText), `Refusing to replay into "index": it expires`, "Remove that setting.")
	o.expect(t, dialogText+`.includes(" --")`, "false")
	o.fits(t, "refusal")
	o.press(t, inDialog("Close"))

	o.press(t, onPage("Discard all"))
	o.press(t, inDialog("Discard 1 message"))
	o.awaitText(t, dialogTitle, "Discarded 1 message")
	o.awaitDepth(t, sharedDLQ, 0)
	o.do(t, chromedp.Navigate(o.base+"history"))
	rig.WantText(t, o.text(t, `document.getElementById("recent-actions").innerText`), "Sam (for search) started a discard",
		"Ada (for payments) started a replay")
	o.fits(t, "recent-actions")
	o.press(t, onPage("Sign out"))
	o.await(t, onPage("Sign in"))
}
