package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/check"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func assertEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// run is one run of the thumper command.
type run struct {
	out, errors string
	code        int
}

// thumper runs the command. Leading arguments of the form NAME=value are its whole environment.
func thumper(t *testing.T, args ...string) run {
	t.Helper()
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.Contains(arg, "=") })
	var out, errors strings.Builder
	cmd := exec.CommandContext(t.Context(), rig.Thumper(t), args[first:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = args[:first], &out, &errors
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return run{out.String(), errors.String(), cmd.ProcessState.ExitCode()}
}

// jsonResult is the JSON as a script sees it.
type jsonResult struct {
	Findings, Queues []map[string]any
}

func (r run) json(t *testing.T) (a jsonResult) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.out), &a); err != nil || a.Findings == nil || a.Queues == nil {
		t.Fatalf("%v\n%s%s", err, r.out, r.errors)
	}
	return a
}

// rows gives some fields of each object as one line, sorted.
func rows(objects []map[string]any, fields ...string) (lines []string) {
	for _, object := range objects {
		var values []string
		for _, field := range fields {
			values = append(values, fmt.Sprint(object[field]))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	slices.Sort(lines)
	return lines
}

var pullRequest = []string{"check", "--config", "testdata/thumper.yml", "--definitions", "testdata/definitions.json"}

func TestDefinitionsAreAuditedWithNoBrokerAndNoSecrets(t *testing.T) {
	text := thumper(t, pullRequest...)
	assertEqual(t, text.code, 1)
	rig.Golden(t, "testdata/report.golden", text.out)

	got := thumper(t, append(pullRequest, "--output", "json")...).json(t)
	assertEqual(t, rows(got.Queues, "cluster", "vhost", "name", "role", "owner", "tier"), []string{
		"prod / bücher work platform standard",
		"prod / emails work mail standard",
		"prod / emails.failed dead-letter mail standard",
		"prod / emails.retry retry mail standard",
		"prod / invoices work payments standard",
		"prod / orders work payments critical",
		"prod / orders.dlq dead-letter payments critical",
	})
	assertEqual(t, rows(got.Findings, "cluster", "vhost", "queue", "node", "rule", "owner"), []string{
		"prod / bücher  no-dead-letter-path platform",
		"prod / bücher  not-durable platform",
		"prod / bücher  unowned platform",
		"prod / invoices  no-dead-letter-path payments",
	})
	for _, f := range got.Findings {
		assertEqual(t, []bool{f["severity"] != "", f["summary"] != "", f["fix"] != ""}, []bool{true, true, true})
	}
}

func TestContractThatSendsNothingIsStillChecked(t *testing.T) {
	file := rig.WriteFile(t, t.TempDir(), "thumper.yml", `clusters: [{urls: http://unused}]
contracts: [{queues: "*", notify: false, rules: {not-durable: {severity: critical}}}]`)
	args := []string{"check", "--config", file, "--definitions", "testdata/definitions.json"}
	text := thumper(t, args...)
	assertEqual(t, text.code, 1)
	assertContains(t, text.out, "thumper.yml:2, notify: false)", "critical not-durable on 2 queues (notify: false)")
	got := thumper(t, append(args, "--output", "json")...).json(t)
	assertEqual(t, slices.Compact(rows(append(got.Queues, got.Findings...), "notify_off")), []string{"true"})
}

func TestDefinitionsAreCheckedAgainstTheConfigThatTheEnvironmentNames(t *testing.T) {
	got := thumper(t, "THUMPER_CONFIG=testdata/thumper.yml", "check", "--definitions", "testdata/definitions.json")
	assertEqual(t, got.out, thumper(t, pullRequest...).out)
}

func TestTargetVersionShowsWhatAnUpgradeWouldBreak(t *testing.T) {
	got := thumper(t, append(pullRequest, "--target-version", "4.2", "-o", "json")...).json(t)
	assertContains(t, fmt.Sprint(rows(got.Findings, "queue", "rule")), "orders.dlq dlq-can-drop")
}

func TestExitCodes(t *testing.T) {
	dir := t.TempDir()
	unreachable := "http://thumper:hunter2@" + rig.Loopback(rig.FreePort())
	good := rig.WriteFile(t, dir, "good.yml",
		"clusters: {urls: '"+unreachable+"'}\ncontracts: {queues: q, failures: discard}")
	bad := rig.WriteFile(t, dir, "bad.yml", "clusters: {urls: '"+unreachable+"'}\ninterval: 5\nonwers: []")
	clean := rig.WriteFile(t, dir, "clean.json", `{"queues": [{"name": "q", "durable": true}]}`)
	stream := rig.WriteFile(t, dir, "stream.json", `{"queues": [{"name": "q", "arguments": {"x-queue-type": "stream"}}]}`)
	renamed := rig.WriteFile(t, dir, "renamed.json", `{"queues": []}`)
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"-c", good, "--offline"}, 0, "The config is valid"},
		{[]string{"-c", good, "--offline", "-o", "json"}, 0, `"findings": []`},
		{[]string{"-c", good, "--definitions", clean}, 0, "No findings"},
		{[]string{"-c", good, "--definitions", renamed}, 1, "queue-missing"},
		{[]string{"--definitions", stream}, 0, "No findings"},
		{[]string{"--definitions", clean}, 1, "no-dead-letter-path"},
		{[]string{"-c", bad, "--offline"}, 2, "bad.yml:3: unknown key"},
		{[]string{"-c", good}, 2, "could not read"},
		{[]string{"--url", unreachable, "-o", "json"}, 2, `"rule": "blind"`},
		{[]string{"-c", good, "--cluster", "prod"}, 2, "unknown cluster"},
		{[]string{"-c", good, "--offline", "--cluster", "prod"}, 2, "unknown cluster"},
		{[]string{"--definitions", good}, 2, "good.yml: "},
		{[]string{"--definitions", clean, "--target-version", "4"}, 2, "such as 4.2"},
		{nil, 2, "--config"},
	} {
		got := thumper(t, append([]string{"check"}, c.args...)...)
		output := got.out + got.errors
		if got.code != c.code || !strings.Contains(output, c.want) || strings.Contains(output, "hunter2") {
			t.Errorf("%v: exit %d, want %d and %q:\n%s", c.args, got.code, c.code, c.want, output)
		}
	}
}

func audit(t testing.TB, definitions string) *check.Result {
	return rig.Must(check.Definitions(rig.Must(config.FromURL("http://unused"))(t),
		check.File{Name: "file", Reader: strings.NewReader(definitions)}, monitor.OnceOptions{}))(t)
}

func TestReportOnTenThousandQueuesFitsAFewScreensAndHidesNoRule(t *testing.T) {
	var file strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&file, `{"name": "q%05d", "durable": %v},`, i, i != 9000)
	}
	result := audit(t, `{"queues": [`+strings.TrimSuffix(file.String(), ",")+"]}")
	text := result.Text(false)
	assertEqual(t, strings.Count(text, "\n") < 100, true)
	assertContains(t, text, "✗ q09000", "not-durable", "✗ warning no-dead-letter-path on 10,000 queues",
		"q00004 and 9,995 more: no contract covers it", "see above: no-dead-letter-path, unowned", "3 findings")
	assertEqual(t, strings.Count(result.Text(true), "q09999"), 3)
	assertEqual(t, len(result.Findings[0].Queues), 10_000)
}

func TestEightDLQsUnderOnePolicyAreOneFindingWithOneCommand(t *testing.T) {
	var queues []string
	for i := range 8 {
		queues = append(queues, fmt.Sprintf(`{"name": "q%d.dlq", "durable": true}`, i))
	}
	result := audit(t, `{"queues": [`+strings.Join(queues, ",")+`], "policies": [{"name": "dlqs", "pattern": "dlq$", `+
		`"apply-to": "queues", "priority": 2, "definition": {"message-ttl": 1000, "queue-mode": "lazy"}}]}`)
	const command = `rabbitmqctl set_policy --vhost / --priority 2 --apply-to queues -- dlqs 'dlq$' ` +
		`'{"queue-mode":"lazy"}'`
	text, f := result.Text(false), result.Findings[0]
	assertContains(t, text, "✗ warning dlq-can-drop on 8 queues", "$ "+command+"\n")
	assertEqual(t, strings.Count(text, "rabbitmqctl"), 1)
	assertEqual(t, []string{f.Command, f.Queues[7].Name}, []string{command, "q7.dlq"})
}

func TestNamesCannotControlTheTerminal(t *testing.T) {
	const queue = `{"name": "a\u001b[2J\nNo findings.\u202e", "arguments": {"x-dead-letter-exchange": "\u009b"}}`
	text := audit(t, `{"queues": [`+queue+`]}`).Text(true)
	assertEqual(t, strings.ContainsAny(text, "\x1b\u009b\u202e") || strings.Contains(text, "\nNo findings"), false)
}

func TestManualShowsLinesOfTheRealReport(t *testing.T) {
	_, sample, _ := strings.Cut(string(rig.Must(os.ReadFile("../../docs/check.md"))(t)), "```text\n")
	sample, _, _ = strings.Cut(sample, "```")
	assertContains(t, thumper(t, pullRequest...).out, strings.Split(strings.ReplaceAll(sample, "…", "\n"), "\n")...)
}

func BenchmarkDefinitionsOfTenThousandQueues(b *testing.B) {
	var file bytes.Buffer
	rig.Check(b, fakeapi.WriteDefinitions(&file, 10_000))
	b.ReportAllocs()
	for b.Loop() {
		audit(b, file.String()).Text(false)
	}
}
