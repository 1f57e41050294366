package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// The least scopes of docs/oauth2.md.
const (
	watchScopes = "rabbitmq.tag:monitoring rabbitmq.read:VHOST/thumper.none"
	tapScopes   = "rabbitmq.tag:monitoring rabbitmq.configure:VHOST/thumper.tap.* rabbitmq.write:VHOST/thumper.tap.* " +
		"rabbitmq.read:VHOST/thumper.tap.* rabbitmq.read:VHOST/dlx/*"
	drillScopes = "rabbitmq.tag:monitoring rabbitmq.configure:VHOST/thumper.* rabbitmq.write:VHOST/thumper.* " +
		"rabbitmq.read:VHOST/thumper.*"
	replayScopes = drillScopes +
		" rabbitmq.read:VHOST/orders.dlq rabbitmq.write:VHOST/orders.dlq rabbitmq.write:VHOST/orders"
)

const (
	shortLifetime = 10 * time.Second
	tappedOrders  = "contracts: [{queues: orders, owner: payments, tier: critical, tap: true, min_consumers: 0}]"
	// tokenPrefix starts every JWT.
	tokenPrefix = "eyJhbGci"
)

// oauthFixture is a fixture on a broker that accepts the provider's tokens.
type oauthFixture struct {
	*fixture
	provider *rig.IdentityProvider
}

func TestOAuth2(t *testing.T) {
	t.Parallel()
	provider := rig.NewIdentityProvider(t)
	broker := rig.NewBroker(t, provider.BrokerOptions(t))
	// A channel caches permissions until its next tick, which would hide a token that has expired.
	rig.Must(broker.Ctl("eval", "application:set_env(rabbit, channel_tick_interval, 500)."))(t)
	t.Run("tokens", func(t *testing.T) {
		for name, test := range map[string]func(oauthFixture){
			"probes and taps outlive a token": oauthFixture.testRenewal,
			"a token file is read again":      oauthFixture.testTokenFile,
			"a replay outlives a token":       oauthFixture.testLongReplay,
			"the token endpoint fails":        oauthFixture.testEndpointOutage,
			"check names each cause":          oauthFixture.testCauses,
			"the advised scopes work":         oauthFixture.testAdvisedScopes,
			"init, check and drill":           oauthFixture.testCommands,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(oauthFixture{newFixtureOn(t, broker), provider})
			})
		}
	})
	// This comes last, because the fixtures log in with a password.
	f := oauthFixture{newFixtureOn(t, broker), provider}
	rig.Must(broker.Ctl("eval", "application:set_env(rabbitmq_management, disable_basic_auth, true)."))(t)
	withPassword := f.run(nil, "check", "--url", broker.URL)
	rig.WantText(t, withPassword, "management.disable_basic_auth", "Set oauth2 or bearer_token")
	f.succeed([]string{"THUMPER_CLUSTER_BEARER_TOKEN=" + f.token(watchScopes, time.Hour)}, "init", "--url", broker.URL)
}

func (f oauthFixture) scopes(template string) string {
	return strings.ReplaceAll(template, "VHOST", f.vhost)
}

func (f oauthFixture) token(scopes string, lifetime time.Duration) string {
	return f.provider.Token(rig.Audience, f.scopes(scopes), lifetime)
}

func (f oauthFixture) oauth2(endpoint *rig.TokenEndpoint, scopes string) string {
	return fmt.Sprintf("oauth2: {token_url: %q, client_id: %s, client_secret: %s, scopes: %q, params: {audience: %s}}",
		endpoint.URL, rig.ClientID, rig.ClientSecret, f.scopes(scopes), rig.Audience)
}

func (f oauthFixture) configWith(login, rest string) string {
	return strings.Replace(f.config(rest), "username: guest, password: guest", login, 1)
}

func (f oauthFixture) configFile(login string) string {
	return rig.WriteFile(f, f.TempDir(), "thumper.yml", f.configWith(login, ""))
}

func (f oauthFixture) wantNoSecret(text string) {
	f.Helper()
	if strings.Contains(text, tokenPrefix) || strings.Contains(text, rig.ClientSecret) {
		f.Errorf("a secret is in the output:\n%s", text)
	}
}

func (f oauthFixture) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Thumper(f), args...)
	cmd.Env = append(append(cmd.Environ(), env...), "XDG_STATE_HOME="+f.TempDir())
	return cmd
}

// run returns the output of a command that may fail, on one line.
func (f oauthFixture) run(env []string, args ...string) string {
	f.Helper()
	out, _ := f.command(env, args...).CombinedOutput()
	f.wantNoSecret(string(out))
	return strings.Join(strings.Fields(string(out)), " ")
}

// succeed returns the standard output of a command that must work.
func (f oauthFixture) succeed(env []string, args ...string) string {
	f.Helper()
	var stderr strings.Builder
	cmd := f.command(env, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("thumper %q: %v\n%s%s", args, err, out, &stderr)
	}
	f.wantNoSecret(string(out) + stderr.String())
	return string(out)
}

// tapName is the name of the vhost's only tap. It changes if the tap is placed again.
func (f oauthFixture) tapName() string {
	f.Helper()
	f.awaitMetric(1, "thumper_tap_up")
	return strings.Join(f.broker.OwnObjects(f, f.vhost), " ")
}

// wantSameTapAfterExpiry waits until the token that Thumper started with has expired. Then it has a second tap
// placed, which needs a current token on the same connection.
func (f oauthFixture) wantSameTapAfterExpiry(config string) {
	f.Helper()
	f.declareWithDLQ("orders", "classic")
	f.thumper = rig.NewService(f.T, config, "--log-level", "debug")
	first := f.tapName()
	time.Sleep(shortLifetime)
	rig.Want(f, "the tap", f.tapName(), first)

	f.declareWithDLQ("refunds", "classic")
	config = strings.Replace(config, "queues: orders", "queues: [orders, refunds]", 1)
	rig.WriteFile(f, f.thumper.Dir, "thumper.yml", config)
	f.awaitMetric(1, "thumper_tap_up", "queue", "refunds.dlq")
	rig.WantText(f, strings.Join(f.broker.OwnObjects(f, f.vhost), " "), first)
	f.awaitMetric(1, "thumper_source_up", "source", string(model.ProbeSource))
	f.expectAlerts(platform, 0)
	f.reject("orders", "order-1")
	f.awaitMetric(1, "thumper_dead_letters_total", "source", "orders", "reason", "rejected")
	f.wantNoSecret(f.thumper.Output())
}

func (f oauthFixture) testRenewal() {
	var requests, withCredentials atomic.Int64
	plugin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		withCredentials.Add(int64(len(r.Header.Values("Authorization"))))
		http.NotFound(w, r)
	}))
	defer plugin.Close()
	login := f.oauth2(f.provider.NewEndpoint(f, shortLifetime), tapScopes)
	f.succeed(nil, "dlq", "list", "--config", f.configFile(login))
	f.run(nil, "check", "--config", f.configFile(login+", metrics_urls: "+plugin.URL))
	readsPlugin := f.broker.Version.AtLeast(4, 0)
	if readsPlugin && requests.Load() == 0 || withCredentials.Load() > 0 {
		f.Errorf("the plugin got %d requests, %d of them with credentials", requests.Load(), withCredentials.Load())
	}
	f.wantSameTapAfterExpiry(f.configWith(login, tappedOrders))
}

func (f oauthFixture) testTokenFile() {
	rig.Thumper(f) // The build must not use up the token's lifetime.
	path := rig.WriteFile(f, f.TempDir(), "token", f.token(tapScopes, shortLifetime)+"\n")
	replace := time.AfterFunc(shortLifetime/2, func() {
		_ = os.WriteFile(path, []byte(f.token(tapScopes, time.Hour)), 0o600) // if it fails, the token expires
	})
	defer replace.Stop()
	f.wantSameTapAfterExpiry(f.configWith("bearer_token_file: "+path, tappedOrders))
}

func (f oauthFixture) testLongReplay() {
	const messages = 14 // at one a second, more than shortLifetime
	f.declareWithDLQ("orders", "quorum")
	for i := range messages {
		f.reject("orders", fmt.Sprint("order-", i))
	}
	f.awaitDepth("orders.dlq", messages)
	endpoint := f.provider.NewEndpoint(f, shortLifetime)
	rig.WantText(f, f.run(nil, "dlq", "inspect", "orders.dlq", "--config", f.configFile(f.oauth2(endpoint, watchScopes))),
		f.scopes("rabbitmq.configure:VHOST/thumper.*"), f.scopes("rabbitmq.read:VHOST/orders.dlq"))
	config := f.configFile(f.oauth2(endpoint, replayScopes))
	f.succeed(nil, "dlq", "inspect", "orders.dlq", "--config", config)
	f.succeed(nil, "dlq", "replay", "orders.dlq", "--yes", "--rate", "1", "--config", config)
	f.awaitDepth("orders", messages)
	f.awaitDepth("orders.dlq", 0)
}

func (f oauthFixture) awaitDepth(queue string, depth int) {
	f.Helper()
	rig.Eventually(f, fmt.Sprintf("%s holds %d messages", queue, depth), func() bool {
		return rig.Must(f.ch.QueueDeclarePassive(queue, true, false, false, false, nil))(f).Messages == depth
	})
}

func (f oauthFixture) testEndpointOutage() {
	f.declareWithDLQ("orders", "classic")
	endpoint := f.provider.NewEndpoint(f, shortLifetime)
	f.thumper = rig.NewService(f.T, f.configWith(f.oauth2(endpoint, tapScopes), tappedOrders))
	f.awaitMetric(1, "thumper_tap_up")
	endpoint.Down.Store(true)
	f.awaitAlert(platform, "token endpoint", "503", "identity provider")
	endpoint.Down.Store(false)
	f.awaitMetric(1, "thumper_source_up", "source", "sweep")
	f.awaitMetric(1, "thumper_tap_up")
	f.expectAlerts(payments, 0)
}

func (f oauthFixture) testCauses() {
	f.declare("orders", nil)
	login := f.oauth2(f.provider.NewEndpoint(f, time.Hour), watchScopes)
	for _, c := range []struct{ login, want string }{
		{strings.Replace(login, rig.ClientSecret, "wrong", 1), "invalid_client"},
		{strings.Replace(login, "audience: "+rig.Audience, "audience: other", 1), "the broker refused the token"},
		{"bearer_token: " + f.token(watchScopes, -time.Minute), "the bearer token expired at"},
		{"bearer_token: not-a-jwt", "the broker refused the token"},
		{"bearer_token: " + f.token("rabbitmq.read:*/*", time.Hour), "rabbitmq.tag:monitoring"},
		{"bearer_token: " + f.token("rabbitmq.tag:monitoring", time.Hour), f.scopes("rabbitmq.read:VHOST/thumper.none")},
	} {
		out := f.run(nil, "check", "--config", f.configFile(c.login))
		rig.WantText(f, out, c.want)
		if strings.Contains(out, "rabbitmqctl") || strings.Contains(out, `user ""`) {
			f.Errorf("the advice is for a user with a password: %s", out)
		}
	}
}

// testAdvisedScopes uses names that need escaping, and a topic exchange, for which the broker checks routing keys.
func (f oauthFixture) testAdvisedScopes() {
	f.vhost = f.broker.NamedVhost(f, "/a b")
	f.ch = f.broker.Channel(f, f.vhost)
	rig.Check(f, f.ch.ExchangeDeclare("dead/*", "topic", true, false, false, false, nil))
	f.declare("orders.dlq", nil)
	rig.Check(f, f.ch.QueueBind("orders.dlq", "#", "dead/*", false, nil))
	f.declare("orders", amqp.Table{"x-dead-letter-exchange": "dead/*"})
	scopes, dir := "rabbitmq.tag:monitoring", f.TempDir()
	login := "bearer_token_file: " + rig.WriteFile(f, dir, "token", f.token(scopes, time.Hour))
	f.thumper = rig.NewService(f.T, f.configWith(login, tappedOrders))
	for _, last := range []string{"thumper.none", "dead%2F%2A/*"} {
		var advice string
		rig.Eventually(f, "a scope for "+last+" is advised", func() bool {
			advice = rig.Must(f.thumper.Get("/api/v1/status"))(f) + f.thumper.Output()
			return strings.Contains(advice, last)
		})
		scopes += " " + strings.Join(regexp.MustCompile(`rabbitmq\.\w+:[^\s"]+`).FindAllString(advice, -1), " ")
		rig.WriteFile(f, dir, "token", f.token(scopes, time.Hour))
	}
	f.awaitMetric(1, "thumper_tap_up")
}

func (f oauthFixture) testCommands() {
	f.declare("orders", amqp.Table{"x-queue-type": "quorum"})
	endpoint := f.provider.NewEndpoint(f, time.Hour)
	draft := f.succeed([]string{
		"THUMPER_CLUSTER_OAUTH2_TOKEN_URL=" + endpoint.URL, "THUMPER_CLUSTER_OAUTH2_CLIENT_ID=" + rig.ClientID,
		"THUMPER_CLUSTER_OAUTH2_CLIENT_SECRET=" + rig.ClientSecret, "THUMPER_CLUSTER_OAUTH2_PARAMS=audience=" + rig.Audience,
		"THUMPER_CLUSTER_OAUTH2_SCOPES=" + f.scopes(strings.ReplaceAll(watchScopes, " ", ",")),
		"THUMPER_CLUSTER_OAUTH2_TLS_CA_FILE=" + rig.NewCertificates(f).CA,
	}, "init", "--url", f.broker.URL)
	rig.WantText(f, draft, "export RABBITMQ_CLIENT_SECRET", "ca_file:", "queues: [orders]")
	path := rig.WriteFile(f, f.TempDir(), "thumper.yml", draft)
	rig.WantText(f, f.run([]string{"RABBITMQ_CLIENT_SECRET=" + rig.ClientSecret}, "check", "--config", path), "orders")

	f.succeed(nil, "drill", "--no-alerts", "--config", f.configFile(f.oauth2(endpoint, drillScopes)))
	// A refused request renews the token of a command that has run for some seconds.
	if n := endpoint.Issued.Load(); n < 3 || n > 6 {
		f.Errorf("three commands took %d tokens", n)
	}
}
