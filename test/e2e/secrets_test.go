package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/test/rig"
)

// secretPrefix starts every secret. It is hexadecimal, so that it can be part of any token.
const secretPrefix = "5ec2e75ec2e7"

// secretsConfig has <path> where the secret of that key goes. URLs that may carry a password have one too.
const secretsConfig = `
interval: 500ms
defaults: {for: 1s}
api_token: <api_token>
heartbeat_url: http://TARGET/<heartbeat_url>
ledger: {postgres_url: "postgres://user:<ledger.postgres_url>@TARGET/thumper"}
slack: {token: xoxb-<slack.token>, app_token: xapp-<slack.app_token>, api_url: "http://TARGET/api/"}
clusters:
  - name: prod
    urls: "http://BROKER"
    amqp: "amqp://AMQP"
    vhosts: VHOST
    username: user-VHOST
    password: <clusters.password>
    tools: {username: user, password: <clusters.tools.password>}
    tls: TLS
    metrics_urls: "http://TARGET"
    metrics_login: {username: user, password: <clusters.metrics_login.password>, tls: TLS}
  - {name: denied, urls: "http://user:<in-url>@BROKER", amqp: "amqp://user:<in-url>@AMQP"}
  - {name: failing, urls: "http://user:<in-url>@TARGET", amqp: "amqp://user:<in-url>@TARGET",
    metrics_urls: "http://TARGET", metrics_login: {bearer_token: <clusters.metrics_login.bearer_token>}}
  - {name: token, urls: ["http://TARGET", "http://BROKER"], amqp: "amqp://AMQP", bearer_token: <clusters.bearer_token>}
  - {name: oauth2, urls: "http://BROKER", amqp: "amqp://AMQP", oauth2: {token_url: "http://TARGET/token?key=<in-query>",
    client_id: user, client_secret: <clusters.oauth2.client_secret>, tls: TLS}}
default_owner: platform
owners:
  - {name: platform, slack: {webhook_url: "WORKING"}}
  - name: payments
    api_token: <owners.api_token>
    slack: [{channel: "#payments"}, {webhook_url: "http://TARGET/services/<owners.slack.webhook_url>"}]
    pagerduty: {routing_key: <owners.pagerduty.routing_key>, url: "http://TARGET/<owners.pagerduty.url>", tls: TLS}
    alertmanager: {urls: "http://TARGET/<owners.alertmanager.urls>", tls: TLS,
      username: user, password: <owners.alertmanager.password>}
    webhook: {url: "http://TARGET/hook?key=<owners.webhook.url>", tls: TLS,
      username: user, password: <owners.webhook.password>}
  - name: search
    alertmanager: {urls: "http://TARGET", bearer_token: <owners.alertmanager.bearer_token>}
    webhook: {url: "http://TARGET", bearer_token: <owners.webhook.bearer_token>}
apps:
  - {name: a, cluster: prod, owner: search, urls: "http://TARGET/metrics?key=<in-query>",
    username: user, password: <apps.password>, tls: TLS}
  - {name: b, cluster: prod, owner: search, prometheus: {url: "http://TARGET", labels: {job: b}},
    bearer_token: <apps.bearer_token>}
  - {name: c, cluster: prod, owner: search, dns: "http://user:<in-url>@TARGET"}
contracts: [{queues: orders, owner: payments, tier: critical, tap: true}]
`

// schemaNode is the part of JSON Schema that is needed to find the keys.
type schemaNode struct {
	Ref                     string `json:"$ref"`
	Items                   *schemaNode
	AnyOf, AllOf            []schemaNode
	Properties, Definitions map[string]schemaNode
}

// secretKeys are the paths of the keys that have a *_file form.
func (n schemaNode) secretKeys(root schemaNode, path string) (keys []string) {
	inner := slices.Concat(n.AnyOf, n.AllOf)
	if n.Items != nil {
		inner = append(inner, *n.Items)
	}
	if n.Ref != "" {
		inner = append(inner, root.Definitions[filepath.Base(n.Ref)])
	}
	for _, part := range inner {
		keys = append(keys, part.secretKeys(root, path)...)
	}
	for key, value := range n.Properties {
		if _, secret := n.Properties[key+"_file"]; secret {
			keys = append(keys, path+key)
		}
		keys = append(keys, value.secretKeys(root, path+key+".")...)
	}
	return keys
}

func TestSecretsConfigCoversEverySecretKey(t *testing.T) {
	var schema schemaNode
	rig.Check(t, json.Unmarshal(rig.Must(config.Schema())(t), &schema))
	keys := schema.secretKeys(schema, "")
	if !slices.Contains(keys, "owners.slack.webhook_url") {
		t.Fatalf("the schema was misread: %q", keys)
	}
	for _, key := range keys {
		if !strings.Contains(secretsConfig, "<"+key+">") {
			t.Errorf("add <%s> to secretsConfig", key)
		}
	}
}

// echoRequest fails as a debugging proxy does, and repeats the request in the error.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a partial body is enough
	key := regexp.MustCompile(secretPrefix + `\w*`).Find(body)
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, "Cannot %s %s as %s %s", r.Method, r.URL, r.Header.Get("Authorization"), key)
}

func TestSecretsAppearInNoOutput(t *testing.T) {
	t.Parallel()
	t.Run("nothing listens", func(t *testing.T) {
		newFixture(t).searchForSecrets(secretsConfig, rig.Loopback(rig.FreePort()))
	})
	t.Run("errors repeat the request", func(t *testing.T) {
		f := newFixture(t)
		target := httptest.NewServer(http.HandlerFunc(echoRequest))
		defer target.Close()
		// Without PostgreSQL there is a ledger file to search.
		config := regexp.MustCompile("ledger:.*").ReplaceAllString(secretsConfig, "")
		f.searchForSecrets(config, target.Listener.Addr().String())
	})
}

func (f *fixture) searchForSecrets(template, target string) {
	config, secrets := f.fillSecrets(template, target)
	f.declareWithDLQ("orders", "classic")
	f.thumper = rig.NewService(f.T, config, "--log-level", "debug")
	f.thumper.AwaitSweeps(f, 2)
	f.reject("orders", "order-1")
	rig.Eventually(f, "every receiver but the default owner's has failed", func() bool {
		m := f.thumper.Metrics(f)
		return len(m.Select("thumper_receiver_up")) > 1 && m.Sum("thumper_receiver_up") == 1
	})
	f.awaitAlert(platform, "denied")
	f.awaitAlert(platform, "failing")
	f.awaitAlert(platform, "token endpoint")

	outputs := f.commandOutputs(target)
	typos := strings.NewReplacer("password:", "pasword:", "http://", "htp://")
	rig.WriteFile(f, f.thumper.Dir, "thumper.yml", typos.Replace(config))
	f.thumper.Signal(syscall.SIGHUP)
	f.awaitAlert(platform, "bad-config")
	f.crawl(outputs)
	f.thumper.Stop()
	outputs["the log"] = f.thumper.Output()
	outputs["Slack"] = fmt.Sprint(f.slack.Messages())
	for _, path := range rig.Must(filepath.Glob(filepath.Join(f.thumper.Dir, "state", "*")))(f) {
		outputs[path] = string(rig.Must(os.ReadFile(path))(f))
	}
	for where, text := range outputs {
		for _, secret := range secrets {
			if at := strings.Index(text, secret); at >= 0 {
				f.Errorf("%s contains a secret: %q", where, text[max(0, at-150):min(len(text), at+50)])
			}
		}
	}
}

// fillSecrets fills in the template, and also returns the texts that must not appear in any output.
func (f *fixture) fillSecrets(template, target string) (config string, secrets []string) {
	certificates, working := rig.NewCertificates(f), f.slack.WebhookURL(platform)
	secrets = []string{secretPrefix, working, strings.Split(string(rig.Must(os.ReadFile(certificates.Key))(f)), "\n")[5]}
	config = regexp.MustCompile(`<[a-z_.-]+>`).ReplaceAllStringFunc(template, func(key string) string {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte("user:"+secretOf(key))))
		return secretOf(key)
	})
	user := fmt.Sprintf(`{"password":%q,"tags":"monitoring"}`, secretOf("<clusters.password>"))
	f.broker.Put(f, rig.Path("users", "user-"+f.vhost), user)
	f.broker.Permit(f, "user-"+f.vhost, f.vhost, "^$", "^$", "^$")
	return strings.NewReplacer("TARGET", target, "BROKER", f.broker.HTTPAddress, "AMQP", f.broker.AMQPAddress,
		"VHOST", f.vhost, "TLS", certificates.YAML(), "WORKING", working).Replace(config), secrets
}

// secretOf names its key, so that a leak shows where it came from.
func secretOf(key string) string {
	return secretPrefix + regexp.MustCompile(`\W`).ReplaceAllString(key, "")
}

func (f *fixture) commandOutputs(target string) map[string]string {
	expand := strings.NewReplacer("CONFIG", "--config "+f.thumper.Config, "SERVER", "--server "+f.thumper.URL,
		"FAILING", "http://user:"+secretOf("<in-url>")+"@"+target,
		"WORKING", "http://user-"+f.vhost+":"+secretOf("<clusters.password>")+"@"+f.broker.HTTPAddress)
	outputs := map[string]string{}
	for _, line := range []string{
		"check CONFIG", "check CONFIG -o json", "check CONFIG --offline", "check --url FAILING", "test-alert CONFIG",
		"init --url WORKING", "init --url FAILING", "status SERVER", "status SERVER -o json", "status --server FAILING",
		"silence add SERVER --queue none --for 1m --reason test", "silence list SERVER", "silence list --server FAILING",
		"acknowledge orders SERVER", "dlq list CONFIG --cluster prod", "dlq list CONFIG --cluster denied",
		"dlq inspect orders.dlq CONFIG --cluster prod", "dlq export orders.dlq CONFIG --cluster failing",
		"dlq replay orders.dlq CONFIG --cluster prod --amqp amqp://" + rig.Loopback(rig.FreePort()),
		"dlq list CONFIG --cluster token", "dlq list CONFIG --cluster oauth2",
		"drill CONFIG SERVER --cluster failing", "drill CONFIG SERVER --cluster prod --like orders",
	} {
		cmd := exec.Command(rig.Thumper(f), strings.Fields(expand.Replace(line))...)
		cmd.Env = append(cmd.Environ(), "THUMPER_TOKEN="+secretOf("<api_token>"),
			"XDG_STATE_HOME="+filepath.Join(f.thumper.Dir, "commands"))
		out, _ := cmd.CombinedOutput() // most are meant to fail
		outputs["thumper "+line] = string(out)
		if len(out) == 0 || strings.Contains(string(out), "unknown flag") {
			f.Errorf("thumper %s did not run: %s", line, out)
		}
	}
	return outputs
}

// crawl adds the metrics, the API's replies, and every page that links lead to.
func (f *fixture) crawl(outputs map[string]string) {
	paths := []string{"/", "/metrics", "/-/ready", "/api/v1/queue?cluster=prod&name=orders&vhost=" + f.vhost}
	const endpoints = "status queues incidents findings audit nodes sources receivers notifications silences"
	for name := range strings.FieldsSeq(endpoints) {
		paths = append(paths, "/api/v1/"+name)
	}
	relativeLink := regexp.MustCompile(`href="(?:\./)?([^":#?][^":#]*)"`)
	const maxPages = 100
	for i := 0; i < min(len(paths), maxPages); i++ {
		body, err := f.thumper.Get(paths[i])
		if outputs[paths[i]] = body; !strings.Contains(body, "cannot read the history") { // its database is down
			rig.Check(f, err)
		}
		for _, link := range relativeLink.FindAllStringSubmatch(outputs[paths[i]], -1) {
			path := "/" + html.UnescapeString(link[1])
			if !slices.Contains(paths, path) && !strings.HasPrefix(path, "/docs/") { // the manual does not change
				paths = append(paths, path)
			}
		}
	}
}
