package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

// apiCaller is a kind of caller, and what it may do with a DLQ that payments and platform share.
type apiCaller struct {
	name    string
	headers []string
	// status is that of a request about the DLQ. sees are the messages that it may see and move.
	status int
	sees   string
}

func TestEveryActionAsEveryKindOfCaller(t *testing.T) {
	f := newFixture(t)
	f.watchForCallers()
	token := func(owner string) []string { return []string{"Authorization", "Bearer token-of-" + owner} }
	session := f.signIn("token-of-payments")
	for _, c := range []apiCaller{
		{"no token", nil, 401, ""},
		{"a wrong token", token("nobody"), 401, ""},
		{"a session used by another site", append(slices.Clip(session), "Sec-Fetch-Site", "cross-site"), 403, ""},
		{"an owner of other queues", token("search"), 404, ""},
		{"payments", token("payments"), 200, "orders-1"},
		{"payments, signed in", session, 200, "orders-1"},
		{"platform", token("platform"), 200, "emails-1"},
		{"the top-level token", token("all"), 200, "emails-1 orders-1"},
	} {
		f.tryReading(c)
		f.tryMoving(c, "replay")
		f.tryMoving(c, "discard")
		f.tryOtherQueues(c)
		f.tryIncidents(c)
	}
	history := rig.Must(f.thumper.Get("/api/v1/actions?owner=payments"))(t)
	rig.WantText(t, history, `"by":"on-call","owner":"payments","via":"page","verb":"discard"`, `"via":"api"`)
	if all := history + f.thumper.Output(); messageID.MatchString(all) {
		t.Errorf("a message's ID is in the history or the log:\n%s", all)
	}
}

var messageID = regexp.MustCompile(`(orders|emails)-1`)

// watchForCallers uses a monitoring user that can read nothing, and a tools user without a tag.
func (f *fixture) watchForCallers() {
	f.declare("shared.dlq", nil)
	for _, queue := range []string{"orders", "emails"} {
		f.declare(queue, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "shared.dlq"})
	}
	monitor, monitorPassword := f.broker.User(f, "monitoring")
	tools, toolsPassword := f.broker.User(f, "")
	f.broker.Permit(f, monitor, f.vhost, "^$", "^$", "^$")
	f.broker.Permit(f, tools, f.vhost, `^thumper\.`, ".*", ".*")
	f.thumper = rig.NewService(f.T, fmt.Sprintf(`
interval: 500ms
api_token: token-of-all
clusters:
  - {name: prod, urls: %q, amqp: %q, vhosts: %q, username: %q, password: %q, tools: {username: %q, password: %q}}
owners:
  - {name: payments, api_token: token-of-payments}
  - {name: platform, api_token: token-of-platform}
  - {name: search, api_token: token-of-search}
default_owner: platform
contracts:
  - {queues: orders, owner: payments, min_consumers: 1, for: 0s}
  - {queues: emails, owner: platform}
`, f.broker.URL, f.broker.AMQP, f.vhost, monitor, monitorPassword, tools, toolsPassword))
	f.awaitFiring("no-consumers", "queue", "orders")
	rig.Eventually(f, "the DLQ is known", func() bool {
		return strings.Contains(rig.Must(f.thumper.Get("/api/v1/dlq"))(f), "shared.dlq")
	})
}

func (f *fixture) call(c apiCaller, method, path, body string) (status int, answer string, header http.Header) {
	f.Helper()
	address := f.thumper.URL + "/api/v1/" + path
	r := rig.Must(http.NewRequestWithContext(f.Context(), method, address, strings.NewReader(body)))(f)
	for pair := range slices.Chunk(c.headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(r)
	rig.Check(f, err)
	defer response.Body.Close()
	return response.StatusCode, string(rig.Must(io.ReadAll(response.Body))(f)), response.Header
}

func (f *fixture) signIn(token string) []string {
	_, _, header := f.call(apiCaller{}, "POST", "session", `{"name": "on-call", "token": "`+token+`"}`)
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	return []string{"Cookie", cookie}
}

// wantAnswer checks the status, and which messages the answer names.
func (f *fixture) wantAnswer(c apiCaller, method, path, body string, status int, sees string) string {
	f.Helper()
	got, answer, _ := f.call(c, method, path, body)
	ids := slices.Compact(slices.Sorted(slices.Values(messageID.FindAllString(answer, -1))))
	if got != status || strings.Join(ids, " ") != sees {
		f.Errorf("%s: %s %s: got %d with %q, want %d with %q:\n%s", c.name, path, body, got, ids, status, sees, answer)
	}
	return answer
}

func (f *fixture) refillSharedDLQ() {
	for _, queue := range []string{"orders", "emails", "shared.dlq"} {
		f.purge(queue)
	}
	f.reject("orders", "orders-1")
	f.reject("emails", "emails-1")
	rig.Eventually(f, "both are in the DLQ", func() bool { return f.readyIn("shared.dlq") == 2 })
}

func (f *fixture) readyIn(queue string) int {
	return rig.Must(f.ch.QueueDeclarePassive(queue, true, false, false, false, nil))(f).Messages
}

const sharedDLQ = `{"queue": "shared.dlq"}`

func (f *fixture) tryReading(c apiCaller) {
	f.refillSharedDLQ()
	f.wantAnswer(c, "POST", "dlq/inspect", `{"queue": "shared.dlq", "bodies": 10}`, c.status, c.sees)
	for _, verb := range []string{"export", "replay", "discard"} {
		f.wantAnswer(c, "POST", "dlq/"+verb, sharedDLQ, c.status, c.sees)
	}
	rig.Want(f, c.name+": in the DLQ after reading", f.readyIn("shared.dlq"), 2)
}

func (f *fixture) tryMoving(c apiCaller, verb string) {
	f.refillSharedDLQ()
	answer := f.wantAnswer(c, "POST", "dlq/"+verb, `{"queue": "shared.dlq", "yes": true}`, c.status, c.sees)
	rig.Want(f, c.name+": in the DLQ after "+verb, f.readyIn("shared.dlq"), 2-len(strings.Fields(c.sees)))
	for _, queue := range []string{"orders", "emails"} {
		rig.Want(f, c.name+": back in "+queue, f.readyIn(queue) == 1, verb == "replay" && strings.Contains(c.sees, queue))
	}
	if saved := regexp.MustCompile(`"saved":"(\w+)"`).FindStringSubmatch(answer); saved != nil {
		path := "dlq/discarded/" + saved[1]
		other := apiCaller{name: "search", headers: []string{"X-Thumper-Token", "token-of-search"}}
		f.wantAnswer(c, "GET", path, "", 200, c.sees)
		f.wantAnswer(other, "GET", path, "", 404, "")
		f.wantAnswer(apiCaller{}, "GET", path, "", 401, "")
	}
}

// tryOtherQueues reads a work queue, and sends messages to platform's queue.
func (f *fixture) tryOtherQueues(c apiCaller) {
	f.refillSharedDLQ()
	notFound := c.status
	if c.status == 200 {
		notFound = 404
	}
	f.wantAnswer(c, "POST", "dlq/export", `{"queue": "orders"}`, notFound, "")
	f.wantAnswer(c, "DELETE", "dlq/jobs/unknown", "", notFound, "")

	f.call(c, "POST", "dlq/replay", `{"queue": "shared.dlq", "yes": true, "to": "emails", "limit": 1}`)
	f.call(c, "POST", "dlq/replay", `{"queue": "shared.dlq", "yes": true, "from": "edited.jsonl", "again": true}`+"\n"+
		`{"headers": {"x-death": [{"table": {"queue": "emails", "reason": "rejected"}}]}, "body": "x"}`)
	want := 0
	if strings.Contains(c.sees, "emails") {
		want = 2
	}
	rig.Want(f, c.name+": sent to emails", f.readyIn("emails"), want)
}

// tryIncidents acknowledges and silences an incident of payments.
func (f *fixture) tryIncidents(c apiCaller) {
	subject, refusal := fmt.Sprintf(`"subject": "queue/prod/%s/orders"`, f.vhost), 0
	if c.status == 401 {
		refusal = 401
	} else if !strings.Contains(c.sees, "orders") {
		refusal = 403
	}
	f.wantAnswer(c, "POST", "acknowledge", "{"+subject+"}", cmp.Or(refusal, 204), "")
	silence := "{" + subject + `, "owners": ["payments"], "for": "1h", "reason": "test"}`
	f.wantAnswer(c, "POST", "silences", silence, cmp.Or(refusal, 200), "")
	_, added, _ := f.call(apiCaller{headers: []string{"X-Thumper-Token", "token-of-all"}}, "POST", "silences", silence)
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(added)[1]
	f.wantAnswer(c, "DELETE", "silences/"+id, "", cmp.Or(refusal, 204), "")
}
