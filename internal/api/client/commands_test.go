package client_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// shell is the environment that a test runs the thumper command in.
type shell []string

func shellOf(server, token string) shell {
	return shell{"THUMPER_SERVER=" + server, "THUMPER_TOKEN=" + token}
}

// run returns all that the command prints, and checks its exit code.
func (s shell) run(t *testing.T, exit int, args ...string) string {
	t.Helper()
	cmd := exec.Command(rig.Thumper(t), args...)
	cmd.Env = slices.Concat(os.Environ(), s)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		t.Errorf("thumper %q: %v, want exit code %d:\n%s", args, err, exit, out)
	}
	return string(out)
}

func TestStatusShowsIncidentsAndSources(t *testing.T) {
	sh := shellOf(apitest.Shop().Serve(t), "")
	rig.Golden(t, "testdata/status.txt", sh.run(t, 1, "status"))
	apitest.WantNoText(t, sh.run(t, 1, "status", "--owner", "search"), "pay.charge")
	rig.WantText(t, sh.run(t, 0, "status", "--owner", "platform"), "No open incidents.")
	rig.WantText(t, sh.run(t, 2, "status", "--owner", "billing"), "unknown owner")

	var summary client.Summary
	rig.Check(t, json.Unmarshal([]byte(sh.run(t, 1, "status", "--output", "json")), &summary))
	if summary.OK || summary.Critical != 1 || len(summary.Incidents) != 2 || len(summary.Sources) != 1 {
		t.Errorf("got %+v", summary)
	}
}

func TestStatusShowsWhatBecameOfTheMessagesOfEndedFindings(t *testing.T) {
	fx := apitest.New()
	fx.AddEndings(fx.AddQueue("q", "search"))
	sh := shellOf(fx.Serve(t), "")
	out := sh.run(t, 1, "status")
	rig.WantText(t, out, "(ended: 492 messages lost, by a purge)", "340 dead letters discarded",
		"12 dead letters replayed")
	apitest.WantNoText(t, out, "breaches wait")
	rig.WantText(t, sh.run(t, 1, "status", "--output", "json"),
		`"ending": "lost"`, `"message_count": 492`, `"purged": 492`)
}

func TestStatusNeverSaysNoIncidentsWhenBlind(t *testing.T) {
	fx := apitest.New()
	fx.FailSweep()
	out := shellOf(fx.Serve(t), "").run(t, 1, "status", "--owner", "search")
	rig.WantText(t, out, "Cannot see cluster prod: connection refused. Check that the broker runs.", "failing", "2m ago")
	apitest.WantNoText(t, out, "No open incidents")
}

func TestCommandsFailWhenAnotherServerAnswers(t *testing.T) {
	followed := false
	for name, handler := range map[string]http.HandlerFunc{
		"a login page":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"an empty JSON": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			followed = followed || r.URL.Path == "/elsewhere"
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			commands := []string{
				"status", "silence list", "silence remove s1", "silence add --rule wait --for 1h --reason r",
			}
			for _, command := range commands {
				rig.WantText(t, shellOf(server.URL, "admin-secret").run(t, 2, strings.Fields(command)...), "not Thumper's")
			}
		})
	}
	if followed {
		t.Error("a redirect was followed")
	}
}

func TestAnAddressWithAPasswordIsNeverPrinted(t *testing.T) {
	stopped := httptest.NewServer(nil)
	stopped.Close()
	for address, message := range map[string]string{
		strings.Replace(stopped.URL, "//", "//ops:pass-secret@", 1):    "cannot reach Thumper at 127.0.0.1",
		strings.Replace(stopped.URL, "//", "//ops:12/pass-secret@", 1): "must be a URL",
		"ops:pass-secret@127.0.0.1":                                    "must be a URL",
	} {
		out := shellOf(address, "").run(t, 2, "status")
		rig.WantText(t, out, message)
		apitest.WantNoText(t, out, "pass-secret")
	}
}

func TestNamesCannotControlATerminal(t *testing.T) {
	sh := shellOf(apitest.AwkwardShop().Serve(t), "admin-secret")
	for _, out := range []string{
		sh.run(t, 1, "status"), sh.run(t, 1, "status", "-o", "json"), sh.run(t, 0, "silence", "list"),
		sh.run(t, 0, "silence", "list", "-o", "json"), sh.run(t, 0, "acknowledge", apitest.AwkwardName),
		sh.run(t, 0, "silence", "add", "--queue", apitest.AwkwardName, "--for", "1h", "--reason", "r"),
	} {
		rig.WantText(t, out, "alert(1)")
		apitest.WantNoText(t, out, "\x1b", "\u202e", "\nOK")
	}
}

func TestAcknowledgeRejectsAnAmbiguousName(t *testing.T) {
	fx := apitest.Shop()
	fx.Fire(fx.Report.Queue(model.QueueID{Vhost: "/", Name: "pay.charge"}), model.Wait).Subject.Vhost = "eu"
	sh := shellOf(fx.Serve(t), "admin-secret")
	rig.WantText(t, sh.run(t, 2, "acknowledge", "pay.charge"), "add --cluster or --vhost", "queue/prod/%2F/pay.charge")
	rig.WantText(t, sh.run(t, 2, "acknowledge", "stray"), "no open incident")
	out := sh.run(t, 0, "acknowledge", "pay.charge", "--vhost", "eu", "--by", "on-call")
	rig.Want(t, "output", out, "Acknowledged pay.charge in vhost eu on prod.\n")
	if !slices.Equal(fx.Acks, []string{"queue/prod/eu/pay.charge for all by on-call"}) {
		t.Errorf("acknowledged: %v", fx.Acks)
	}
}

func TestAcknowledgeForOneOwner(t *testing.T) {
	fx := apitest.FoldedShop()
	namesake := fx.Fire(fx.Report.Queue(model.QueueID{Vhost: "/", Name: "stray"}), model.Wait)
	namesake.Subject.Vhost, namesake.Owners = "eu", []string{"search"}
	sh := shellOf(fx.Serve(t), "admin-secret")
	rig.WantText(t, sh.run(t, 2, "acknowledge", "pay.charge", "--owner", "search"), "its owners are: payments")
	out := sh.run(t, 0, "acknowledge", "stray", "--owner", "payments", "--by", "ana")
	rig.WantText(t, out, "Acknowledged stray on prod for payments.", "It is not acknowledged for platform.")
	if !slices.Equal(fx.Acks, []string{"queue/prod/%2F/stray for payments by ana"}) {
		t.Errorf("acknowledged: %v", fx.Acks)
	}
}

func TestATokenFileWorksAsEditorsSaveIt(t *testing.T) {
	sh := shellOf(apitest.Shop().Serve(t), "overridden by the file")
	utf16 := "\xff\xfe" + strings.Join(strings.Split("admin-secret\r\n", ""), "\x00") + "\x00"
	for _, content := range []string{"admin-secret", "admin-secret\n", "\ufeffadmin-secret \r\n", utf16} {
		sh.run(t, 0, "acknowledge", "pay.charge", "--token-file", rig.WriteFile(t, t.TempDir(), "token", content))
	}
	for content, message := range map[string]string{"\n": "empty", "# ops\nadmin-secret": "one line"} {
		path := rig.WriteFile(t, t.TempDir(), "token", content)
		rig.WantText(t, sh.run(t, 2, "acknowledge", "pay.charge", "--token-file", path), message)
	}
	apitest.WantNoText(t, sh.run(t, 2, "status", "--token-file", "admin-secret"), "admin-secret")
}

func TestCommandsWorkBehindAPrefixBasicAuthAndAPrivateCA(t *testing.T) {
	inner := http.StripPrefix("/ops", apitest.Shop().Handler())
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "p/w" {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	defer server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	ca := rig.WriteFile(t, t.TempDir(), "ca.pem", string(certificate))
	sh := shellOf(server.URL+"/ops/", "admin-secret")
	rig.WantText(t, sh.run(t, 2, "status"), "certificate")
	rig.WantText(t, sh.run(t, 2, "status", "--ca-file", ca), "basic auth")
	rig.WantText(t, sh.run(t, 2, "status", "--server", strings.Replace(server.URL, "https", "http", 1)), "https://")
	append(sh, "THUMPER_USERNAME=ops", "THUMPER_PASSWORD=p/w").run(t, 0, "acknowledge", "pay.charge", "--ca-file", ca)
}
