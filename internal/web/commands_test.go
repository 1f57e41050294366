package web_test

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

	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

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
	sh := shellOf(shop().serve(t), "")
	rig.Golden(t, "testdata/status.txt", sh.run(t, 1, "status"))
	wantNoText(t, sh.run(t, 1, "status", "--owner", "search"), "pay.charge")
	wantText(t, sh.run(t, 0, "status", "--owner", "platform"), "No open incidents.")
	wantText(t, sh.run(t, 2, "status", "--owner", "billing"), "unknown owner")

	var briefing web.Briefing
	rig.Check(t, json.Unmarshal([]byte(sh.run(t, 1, "status", "--output", "json")), &briefing))
	if briefing.OK || briefing.Critical != 1 || len(briefing.Incidents) != 2 || len(briefing.Sources) != 1 {
		t.Errorf("got %+v", briefing)
	}
}

func TestStatusNeverSaysAllIsWellWhenBlind(t *testing.T) {
	w := newWorld()
	w.blind()
	out := shellOf(w.serve(t), "").run(t, 1, "status", "--owner", "search")
	wantText(t, out, "Cannot see cluster prod: connection refused. Check that the broker runs.", "failing", "2m ago")
	wantNoText(t, out, "No open incidents")
}

func TestCommandsFailWhereSomethingElseAnswers(t *testing.T) {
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
			for _, command := range []string{"status", "silence list", "silence remove s1", "silence add --rule wait --for 1h --reason r"} {
				wantText(t, shellOf(server.URL, "admin-secret").run(t, 2, strings.Fields(command)...), "not Thumper's")
			}
		})
	}
	if followed {
		t.Error("a redirect was followed")
	}
}

func TestAnAddressWithAPasswordIsNeverPrinted(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	for address, says := range map[string]string{
		strings.Replace(gone.URL, "//", "//ops:pass-secret@", 1):    "cannot reach Thumper at 127.0.0.1",
		strings.Replace(gone.URL, "//", "//ops:12/pass-secret@", 1): "must be a URL",
		"ops:pass-secret@127.0.0.1":                                 "must be a URL",
	} {
		out := shellOf(address, "").run(t, 2, "status")
		wantText(t, out, says)
		wantNoText(t, out, "pass-secret")
	}
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	sh := shellOf(hostileWorld().serve(t), "admin-secret")
	for _, out := range []string{
		sh.run(t, 1, "status"), sh.run(t, 1, "status", "-o", "json"), sh.run(t, 0, "silence", "list"),
		sh.run(t, 0, "silence", "list", "-o", "json"), sh.run(t, 0, "acknowledge", hostile),
		sh.run(t, 0, "silence", "add", "--queue", hostile, "--for", "1h", "--reason", "r"),
	} {
		wantText(t, out, "alert(1)")
		wantNoText(t, out, "\x1b", "\u202e", "\nOK")
	}
}

func TestAcknowledgeAsksWhichWhereANameIsAmbiguous(t *testing.T) {
	w := shop()
	w.fire(w.report.Queue(model.QueueID{Vhost: "/", Name: "pay.charge"}), model.Wait).Subject.Vhost = "eu"
	sh := shellOf(w.serve(t), "admin-secret")
	wantText(t, sh.run(t, 2, "acknowledge", "pay.charge"), "add --cluster or --vhost", chargeKey)
	wantText(t, sh.run(t, 2, "acknowledge", "stray"), "no open incident")
	wantText(t, sh.run(t, 0, "acknowledge", "pay.charge", "--vhost", "eu", "--by", "on-call"), "Acknowledged queue pay.charge in vhost eu on prod.")
	if !slices.Equal(w.acks, []string{"queue/prod/eu/pay.charge by on-call"}) {
		t.Errorf("acknowledged: %v", w.acks)
	}
}

func TestATokenFileWorksAsEditorsSaveIt(t *testing.T) {
	sh := shellOf(shop().serve(t), "the file wins")
	utf16 := "\xff\xfe" + strings.Join(strings.Split("admin-secret\r\n", ""), "\x00") + "\x00"
	for _, content := range []string{"admin-secret", "admin-secret\n", "\ufeffadmin-secret \r\n", utf16} {
		sh.run(t, 0, "acknowledge", "pay.charge", "--token-file", rig.WriteFile(t, t.TempDir(), "token", content))
	}
	for content, says := range map[string]string{"\n": "empty", "# ops\nadmin-secret": "one line"} {
		wantText(t, sh.run(t, 2, "acknowledge", "pay.charge", "--token-file", rig.WriteFile(t, t.TempDir(), "token", content)), says)
	}
	wantNoText(t, sh.run(t, 2, "status", "--token-file", "admin-secret"), "admin-secret")
}

func TestCommandsWorkBehindAPrefixBasicAuthAndAPrivateCA(t *testing.T) {
	inner := http.StripPrefix("/ops", shop().handler())
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "p/w" {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	defer server.Close()
	ca := rig.WriteFile(t, t.TempDir(), "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	sh := shellOf(server.URL+"/ops/", "admin-secret")
	wantText(t, sh.run(t, 2, "status"), "certificate")
	wantText(t, sh.run(t, 2, "status", "--ca-file", ca), "basic auth")
	wantText(t, sh.run(t, 2, "status", "--server", strings.Replace(server.URL, "https", "http", 1)), "https://")
	append(sh, "THUMPER_USERNAME=ops", "THUMPER_PASSWORD=p/w").run(t, 0, "acknowledge", "pay.charge", "--ca-file", ca)
}
