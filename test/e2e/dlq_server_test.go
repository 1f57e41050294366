package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

const paymentsToken = "the-token-of-payments"

// toolsFixture has orders and orders.dlq, and a server whose two logins have the least permissions of the docs.
type toolsFixture struct {
	*fixture
	dir, configText string
}

func newToolsFixture(t *testing.T, queueType, rest string) *toolsFixture {
	f := &toolsFixture{fixture: newFixture(t), dir: t.TempDir()}
	f.declareWithDLQ("orders", queueType)
	monitor, monitorPassword := f.broker.User(t, "monitoring")
	f.broker.Permit(t, monitor, f.vhost, "^$", "^$", "^$")
	tools, toolsPassword := f.broker.User(t, "")
	f.broker.Permit(t, tools, f.vhost, `^thumper\.`, `^(thumper\..*|orders|orders\.dlq)$`, `^(thumper\..*|orders\.dlq)$`)
	f.configText = fmt.Sprintf(`
interval: 500ms
clusters:
  - {name: prod, urls: %q, amqp: %q, vhosts: %q, username: %q, password: %q, tools: {username: %q, password: %q}}
owners: [{name: payments, api_token: %s}]
default_owner: payments
contracts: [{queues: orders, owner: payments}]
`, f.broker.URL, f.broker.AMQP, f.vhost, monitor, monitorPassword, tools, toolsPassword, paymentsToken) + rest
	f.thumper = f.startReplica()
	return f
}

func (f *toolsFixture) startReplica() *rig.Service {
	s := rig.NewService(f.T, f.configText)
	f.awaitListed(s)
	return s
}

func (f *toolsFixture) awaitListed(s *rig.Service) {
	rig.Eventually(f, "the server knows the DLQ", func() bool {
		body, _ := s.Get("/api/v1/dlq")
		return strings.Contains(body, "orders.dlq")
	})
}

// addDeadLetters adds n messages, whose IDs count from 0.
func (f *toolsFixture) addDeadLetters(n int) {
	for i := range n {
		rig.Check(f, f.ch.Publish("dlx", "orders", false, false, amqp.Publishing{
			MessageId: fmt.Sprint(i), DeliveryMode: amqp.Persistent, Body: []byte("body\x1b<" + fmt.Sprint(i) + ">"),
		}))
	}
	rig.Eventually(f, "the DLQ has them", func() bool { return f.ready("orders.dlq") == n })
}

func (f *toolsFixture) ready(queue string) int {
	return rig.Must(f.ch.QueueDeclarePassive(queue, true, false, false, false, nil))(f).Messages
}

// shell starts a command line as a user would, with only those variables.
func (f *toolsFixture) shell(line string, variables ...string) *rig.Process {
	cmd := exec.Command("sh", "-c", `exec "$0" `+strings.TrimPrefix(line, "thumper "), rig.Thumper(f.T))
	cmd.Dir, cmd.Env = f.dir, append([]string{"XDG_STATE_HOME=" + f.dir}, variables...)
	p := rig.Must(rig.Start(cmd))(f)
	f.Cleanup(p.Kill)
	return p
}

func (f *toolsFixture) startThrough(s *rig.Service, args string) *rig.Process {
	return f.shell("dlq "+args+" --server "+s.URL, "THUMPER_TOKEN="+paymentsToken)
}

func (f *toolsFixture) through(code int, args string) string {
	f.Helper()
	return f.outputOf(f.startThrough(f.thumper, args), code)
}

func (f *toolsFixture) outputOf(p *rig.Process, code int) string {
	f.Helper()
	if p.ExitCode() != code {
		f.Fatalf("exit code %d, want %d:\n%s", p.ExitCode(), code, p.Output())
	}
	return p.Output()
}

func (f *toolsFixture) file(name string) string {
	return string(rig.Must(os.ReadFile(filepath.Join(f.dir, name)))(f))
}

// awaitInAll takes messages from both queues until each of the n IDs has been seen.
func (f *toolsFixture) awaitInAll(n int) {
	seen, ch := map[string]bool{}, f.broker.Channel(f, f.vhost)
	work := rig.Must(ch.Consume("orders", "", true, false, false, false, nil))(f)
	dead := rig.Must(ch.Consume("orders.dlq", "", true, false, false, false, nil))(f)
	for timeout := time.After(rig.Timeout); len(seen) < n; {
		select {
		case d := <-work:
			seen[d.MessageId] = true
		case d := <-dead:
			seen[d.MessageId] = true
		case <-timeout:
			f.Fatalf("%d of %d messages are lost", n-len(seen), n)
		}
	}
}

func TestDLQCommandsGiveTheSameOutputThroughTheServer(t *testing.T) {
	f := newToolsFixture(t, "quorum", "")
	f.addDeadLetters(5)
	for _, args := range []string{
		"inspect orders.dlq --bodies", "inspect orders.dlq --bodies --id 3 -o json", "export orders.dlq --limit 2 -f",
		"replay orders.dlq --id 1", "discard orders.dlq --reason unknown", "replay orders.dlq -o json",
	} {
		direct := f.shell("dlq "+strings.Replace(args, " -f", " -f direct.jsonl", 1), "THUMPER_CONFIG="+f.thumper.Config,
			"THUMPER_SERVER="+f.thumper.URL+"/unused", "THUMPER_TOKEN=unused")
		want := f.outputOf(direct, 0)
		rig.Want(t, args, f.through(0, strings.Replace(args, " -f", " -f server.jsonl", 1)), want)
	}
	rig.Want(t, "the export", f.file("server.jsonl"), f.file("direct.jsonl"))
	rig.WantText(t, f.through(0, "list"), "orders.dlq", "payments")
	rig.WantText(t, f.through(2, "inspect orders"), `payments has no dead-letter queue "orders"`)
	// The server refuses this while the file is still being sent.
	large := strings.Repeat(`{"exchange":"","routing_key":"","body":"`+strings.Repeat("x", 1<<20)+"\"}\n", 30)
	rig.WriteFile(t, f.dir, "large.jsonl", large+"{\n")
	rig.WantText(t, f.through(2, "replay orders --from large.jsonl"), "payments has no dead-letter queue")
	rig.WantText(t, f.through(2, "replay orders.dlq --from large.jsonl --yes"), "large.jsonl:31", "Nothing was published")

	out := f.through(0, "discard orders.dlq --limit 3 --yes --file saved.jsonl --by Ana")
	rig.WantText(t, out, "Discarded 3 of 5", "--server "+f.thumper.URL+" --cluster prod")
	rig.WantText(t, f.through(2, "discard orders.dlq --yes --file saved.jsonl"), "saved.jsonl exists")
	rig.Want(t, "left", f.ready("orders.dlq"), 2)
	restore := regexp.MustCompile(`thumper dlq .* --to .*`).FindString(out)
	rig.WantText(t, f.outputOf(f.shell(restore, "THUMPER_TOKEN="+paymentsToken), 0), "now holds 5 messages")

	rig.WantText(t, f.through(0, "replay orders.dlq --yes --record record.jsonl"), "Replayed 5 of 5", "Record: record")
	rig.Want(t, "lines in the record", strings.Count(f.file("record.jsonl"), "body_sha256"), 5)
	rig.Want(t, "replayed", f.ready("orders"), 5)
	rig.Eventually(t, "the history has the name", func() bool {
		return strings.Contains(rig.Must(f.thumper.Get("/api/v1/actions"))(t), `"Ana"`)
	})
}

func TestTheCommandInAnAlertWorksAsPasted(t *testing.T) {
	const externalURL = "http://localhost:1"
	f := newToolsFixture(t, "classic", "external_url: "+externalURL)
	f.addDeadLetters(2)
	var reply struct{ Findings []struct{ Command string } }
	rig.Eventually(t, "there is a finding", func() bool {
		body := rig.Must(f.thumper.Get("/api/v1/findings?rule=dead-letters"))(t)
		return json.Unmarshal([]byte(body), &reply) == nil && len(reply.Findings) > 0
	})
	// The port is known only once the server runs.
	pasted := strings.Replace(reply.Findings[0].Command, externalURL, f.thumper.URL, 1)
	config := rig.WriteFile(t, f.dir, "own.yml", strings.Replace(f.configText, externalURL, f.thumper.URL, 1))
	withoutServer := strings.Replace(pasted, "--server "+f.thumper.URL, "", 1)
	for _, c := range []struct {
		line      string
		variables []string
		code      int
		want      string
	}{
		{pasted, []string{"THUMPER_TOKEN=" + paymentsToken}, 0, "2 matched"},
		{pasted, []string{"THUMPER_CONFIG=" + config}, 0, "2 matched"},
		{pasted, nil, 2, "set THUMPER_TOKEN"},
		{pasted, []string{"THUMPER_TOKEN=wrong"}, 2, "the token is not one of those"},
		// This config belongs to a server at another address.
		{pasted, []string{"THUMPER_CONFIG=" + f.thumper.Config}, 2, "leave out --server"},
		{pasted + " --bodies", nil, 2, `put --bodies before the "--"`},
		{withoutServer, []string{"THUMPER_TOKEN=" + paymentsToken, "THUMPER_SERVER=" + f.thumper.URL}, 0, "2 matched"},
		{withoutServer, nil, 2, "set THUMPER_CONFIG"},
		{"dlq list --over 1m --server " + f.thumper.URL, nil, 2, "leave out one of them"},
		{"dlq export q --config own.yml --token-file t", nil, 2, "leave out one of them"},
		{`dlq discard q --config own.yml --id "$UNSET"`, nil, 2, "--id is empty"},
		{"dlq discard q --config own.yml --by Ana", nil, 2, "--by works only with --server"},
	} {
		rig.WantText(t, f.outputOf(f.shell(c.line, c.variables...), c.code), c.want)
	}
}

func TestOnlyOneReplicaRunsAJobOnAQueueAndCtrlCStopsIt(t *testing.T) {
	postgres := rig.SharedPostgres(t)
	ledger := fmt.Sprintf("ledger: {postgres_url: %q}", rig.PostgresURL(postgres.Address, postgres.NewDatabase(t)))
	f := newToolsFixture(t, "classic", ledger)
	other := f.startReplica()
	const n = 1000
	f.addDeadLetters(n)
	slow := f.startThrough(f.thumper, "replay orders.dlq --yes --rate 5 --by Ana --record record.jsonl")
	rig.Eventually(t, "the replay has begun", func() bool { return f.ready("orders") > 0 })

	rig.WantText(t, f.through(2, "discard orders.dlq --yes"), "Ana is running replay")
	rig.WantText(t, f.outputOf(f.startThrough(other, "discard orders.dlq --yes"), 2), "another thumper dlq command")
	rig.Want(t, "files of the refused discards", len(rig.Must(filepath.Glob(f.dir+"/thumper/*"))(t)), 0)

	slow.Signal(syscall.SIGINT)
	out, moved := f.outputOf(slow, 2), f.ready("orders")
	rig.WantText(t, out, "interrupted", fmt.Sprintf("Replayed %d of 1,000", moved))
	rig.Want(t, "lines in the record", strings.Count(f.file("record.jsonl"), "\n"), moved)
	rig.Want(t, "left", f.ready("orders.dlq"), n-moved)

	slow = f.startThrough(f.thumper, "replay orders.dlq --yes --rate 5")
	rig.Eventually(t, "the next replay has begun", func() bool { return f.ready("orders") > moved })
	f.thumper.Signal(syscall.SIGTERM)
	out = f.outputOf(slow, 2)
	rig.WantText(t, out, "The server is shutting down", fmt.Sprintf("Replayed %d of", f.ready("orders")-moved))
}

func TestAKilledServerLosesNothingOfAReplay(t *testing.T) {
	f := newToolsFixture(t, "quorum", "")
	const n = 1000
	f.addDeadLetters(n)
	replay := f.startThrough(f.thumper, "replay orders.dlq --yes --rate 50")
	rig.Eventually(t, "the replay has begun", func() bool { return f.ready("orders") > 5 })
	f.thumper.Kill()
	rig.WantText(t, f.outputOf(replay, 2), "ended before the result", "run the command again to continue")
	f.awaitInAll(n)
}

func TestAKilledServerLosesNothingOfADiscard(t *testing.T) {
	f := newToolsFixture(t, "quorum", "")
	const n = 5000
	f.addDeadLetters(n)
	discard := f.startThrough(f.thumper, "discard orders.dlq --yes --file saved.jsonl")
	for deadline := time.Now().Add(rig.Timeout); f.ready("orders.dlq") > n-100 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	f.thumper.Kill()
	out := f.outputOf(discard, 2)
	rig.WantText(t, out, "ended before the result", "The server has saved every message")
	_, err := os.Stat(filepath.Join(f.dir, "saved.jsonl"))
	rig.Want(t, "the local copy does not get its name", os.IsNotExist(err), true)

	rig.Check(t, f.thumper.Start(t.Context()))
	request := rig.Must(http.NewRequest(http.MethodGet, regexp.MustCompile(`http://\S+`).FindString(out), nil))(t)
	request.Header.Set("Authorization", "Bearer "+paymentsToken)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	saved := rig.Must(os.Create(filepath.Join(f.dir, "saved.jsonl")))(t)
	defer saved.Close()
	rig.Must(saved.ReadFrom(response.Body))(t)
	f.awaitListed(f.thumper)
	f.through(0, "replay orders.dlq --yes --from saved.jsonl")
	f.awaitInAll(n)
}
