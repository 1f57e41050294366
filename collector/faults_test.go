package collector

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeapi"
	"github.com/thumper/thumper/test/rig"
)

func TestEachFaultFailsEverySourceAndSaysWhy(t *testing.T) {
	t.Parallel()
	for _, fault := range []struct {
		name    string
		handler http.Handler
		says    string
		slow    bool
	}{
		{name: "reset", handler: fakeapi.Reset(), says: "cannot reach"},
		{name: "hang", handler: fakeapi.Hang(), says: "did not answer within 200ms", slow: true},
		{
			name: "slow drip", handler: fakeapi.Endless("[", " ", 10*time.Millisecond), says: "did not answer within 200ms",
			slow: true,
		},
		{name: "endless body", handler: fakeapi.Endless(`{"name":"`, "x", 0), says: "larger than Thumper reads"},
		{name: "login page", handler: fakeapi.Page(http.StatusOK), says: "web page"},
		{name: "proxy's 503", handler: fakeapi.Page(http.StatusServiceUnavailable), says: "503"},
		{name: "proxy's 401", handler: fakeapi.Page(http.StatusUnauthorized), says: "passes basic authentication on"},
		{name: "wrong base path", handler: http.NotFoundHandler(), says: "path prefix"},
		{name: "cut short", handler: fakeapi.Reply(http.StatusOK, `{"status":"ok"`), says: "cut short"},
	} {
		t.Run(fault.name, func(t *testing.T) {
			server, cluster := startFakeAPI(t, 10)
			server.Handle("*", fault.handler)
			if fault.slow {
				cluster.Timeout = 200 * time.Millisecond
			}
			for _, seen := range newCollector(t, cluster).Once(t.Context()) {
				wantProblem(t, seen.Problem, fault.says)
			}
		})
	}
}

func TestEndlessListIsRefused(t *testing.T) {
	t.Parallel()
	for _, endless := range []http.Handler{
		fakeapi.Endless("[", `{"name":"q","vhost":"/"},`, 0), fakeapi.Endless(`[{"name":"`, "x", 0),
		fakeapi.Endless(`[{"members":[`, `"a",`, 0),
	} {
		server, cluster := startFakeAPI(t, 10)
		server.Handle("queues", endless)
		wantProblem(t, newCollector(t, cluster).sweeper.sweep(t.Context()).Problem, "larger than Thumper reads")
	}
}

func TestProxyErrorInJSONLeavesAlarmsUnknown(t *testing.T) {
	for _, body := range []string{
		`{"status":"ok"}`, `{"status":"failed"}`, `{"status":"failed","alarms":[]}`, `{"message":"no upstream"}`,
	} {
		server, cluster := startFakeAPI(t, 0)
		server.Handle("health/checks/alarms", fakeapi.Reply(http.StatusServiceUnavailable, body))
		wantProblem(t, newCollector(t, cluster).readAlarms(t.Context()).Problem, "503")
	}
}

func TestRefusedConnectionShowsNoPassword(t *testing.T) {
	address := rig.Loopback(rig.FreePort())
	cluster := model.Cluster{
		URLs: []string{"http://u:hunter2@" + address}, AMQP: []string{"amqp://u:hunter2@" + address}, Username: "u",
		Password: "hunter2",
	}
	_, err := amqp.Dial(t.Context(), cluster, "/", "test")
	problems := []*model.Problem{problem.From(err)}
	for _, seen := range newCollector(t, cluster).Once(t.Context()) {
		problems = append(problems, seen.Problem)
	}
	for _, p := range problems {
		wantProblem(t, p, address, "refused")
		equal(t, "password shown", strings.Contains(p.Error(), "hunter2"), false)
	}
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	server, cluster := startFakeAPI(t, 10)
	elsewhere, _ := startFakeAPI(t, 10)
	c := newCollector(t, cluster)
	for _, path := range []string{"policies", "*"} {
		server.Handle(path, http.RedirectHandler(elsewhere.URL+"/login?token=hunter2", http.StatusTemporaryRedirect))
		problem := c.Once(t.Context())[0].Problem
		wantProblem(t, problem, "redirects to "+elsewhere.URL+"/login,")
	}
	equal(t, "requests that followed", elsewhere.Requests("*"), 0)
}

func TestAPIUnderAPathPrefix(t *testing.T) {
	proxy := httptest.NewServer(http.StripPrefix("/rmq", fakeapi.New(10)))
	defer proxy.Close()
	for _, base := range []string{"/rmq", "/rmq/"} {
		cluster := model.Cluster{
			URLs: []string{proxy.URL + base}, Username: fakeapi.Username, Password: fakeapi.Password, Vhosts: model.Globs{"/"},
		}
		c := newCollector(t, cluster)
		equal(t, "queues", len(sweepOf(t, c).Queues), 10)
		equal(t, "bindings", len(topologyOf(t, c).Bindings), 10)
	}
}

func TestTLSWithAPrivateCAAndAClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(fakeapi.New(10))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	der := rig.Must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))(t)
	key := model.Secret(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	sweep := func(url string, trust model.TLS) *model.Problem {
		cluster := model.Cluster{URLs: []string{url}, Username: fakeapi.Username, Password: fakeapi.Password, TLS: trust}
		return newCollector(t, cluster).sweeper.sweep(t.Context()).Problem
	}
	equal(t, "with both", sweep(server.URL, model.TLS{CA: certificate, Cert: certificate, Key: key}), nil)
	wantProblem(t, sweep(server.URL, model.TLS{}), "tls.ca_file")
	wantProblem(t, sweep(server.URL, model.TLS{CA: certificate, ServerName: "other.invalid"}), "tls.server_name")
	// The server's refusal races with our request, which may see only a closed socket.
	rig.Eventually(t, "the fix names the client certificate", func() bool {
		return strings.Contains(sweep(server.URL, model.TLS{CA: certificate}).Fix, "tls.cert_file")
	})
	plain, _ := startFakeAPI(t, 0)
	wantProblem(t, sweep(strings.Replace(plain.URL, "http:", "https:", 1), model.TLS{}), "does not use TLS")
}

func TestHungURLIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	hung, cluster := startFakeAPI(t, 10)
	good, _ := startFakeAPI(t, 10)
	hung.Handle("*", fakeapi.Hang())
	cluster.URLs = []string{"http://" + rig.Loopback(rig.FreePort()), hung.URL, good.URL}
	c := newCollector(t, cluster)
	for range 3 {
		equal(t, "queues", len(sweepOf(t, c).Queues), 10)
	}
	equal(t, "requests to the hung URL", hung.Requests("*"), 1)
}

func TestListingThatTimesOutMovesOnWithoutBeingRepeated(t *testing.T) {
	t.Parallel()
	slow, cluster := startFakeAPI(t, 10)
	good, _ := startFakeAPI(t, 10)
	slow.Handle("queues", fakeapi.Hang())
	cluster.URLs, cluster.Timeout = []string{slow.URL, good.URL}, 2*time.Second
	c := newCollector(t, cluster)
	wantProblem(t, c.sweeper.sweep(t.Context()).Problem, "did not answer")
	equal(t, "listings asked of the other node", good.Requests("queues"), 0)
	equal(t, "queues", len(sweepOf(t, c).Queues), 10)
}

func TestCutListingStartsAgainAtTheNextURL(t *testing.T) {
	cut, cluster := startFakeAPI(t, 10)
	good, _ := startFakeAPI(t, 10)
	cut.Handle("queues", fakeapi.Reply(http.StatusOK, `[{"name":"stale","vhost":"/"},`))
	cluster.URLs = []string{cut.URL, good.URL}
	equal(t, "queues", len(sweepOf(t, newCollector(t, cluster)).Queues), 10)
}

func TestCutListOfVhostsDoesNotHideAnEmptyOneAtTheNextURL(t *testing.T) {
	cut, cluster := startFakeAPI(t, 0)
	empty, _ := startFakeAPI(t, 0)
	cut.Handle("vhosts", fakeapi.Reply(http.StatusOK, `[{"name":"/"},`))
	empty.Handle("vhosts", fakeapi.Reply(http.StatusOK, `[]`))
	cluster.URLs = []string{cut.URL, empty.URL}
	wantProblem(t, newCollector(t, cluster).sweeper.sweep(t.Context()).Problem, "can see no vhost")
}

func TestConnectionsAreKeptAlive(t *testing.T) {
	server := httptest.NewUnstartedServer(fakeapi.New(10))
	var opened atomic.Int64
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	c := newCollector(t, model.Cluster{URLs: []string{server.URL}, Username: fakeapi.Username, Password: fakeapi.Password})
	for range 10 {
		sweepOf(t, c)
		topologyOf(t, c)
	}
	equal(t, "connections", opened.Load(), 1)
}

func TestProxyThatDecodesSlashesDeletesNothing(t *testing.T) {
	server, cluster := startFakeAPI(t, 10)
	c := newCollector(t, cluster)
	topologyOf(t, c)
	notFound := fakeapi.Reply(http.StatusNotFound, `{"error":"Object Not Found"}`)
	server.Handle("exchanges/%2F/team00.dlx", notFound)
	preferSingleRequests(c)
	_, changed := c.topology.update(t.Context(), &model.ProbePlan{
		DeadLetterExchanges: []model.ExchangeID{{Vhost: "/", Name: "team00.dlx"}},
	})
	equal(t, "the exchange seems deleted", changed, false)

	server.Handle("queues", fakeapi.Reply(http.StatusOK, "[]"))
	for _, byName := range []http.Handler{notFound, fakeapi.Reply(http.StatusOK, `[{"name":"q","vhost":"other"}]`)} {
		server.Handle("queues/%2F", byName)
		wantProblem(t, sweepOf(t, c).Vhosts[0].Problem, "turns %2F into /")
	}
}
