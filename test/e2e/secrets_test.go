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

// planted starts every secret. It is hexadecimal, so that it can be part of any token.
const planted = "5ec2e75ec2e7"

// plantedConfig has <path> where the secret of that key goes. Addresses that may carry a password have one too.
const plantedConfig = `
interval: 500ms
defaults: {for: 1s}
api_token: <api_token>
heartbeat_url: http://TARGET/<heartbeat_url>
ledger: {postgres_url: "postgres://user:<ledger.postgres_url>@TARGET/thumper"}
slack: {token: xoxb-<slack.token>, app_token: xapp-<slack.app_token>, api_url: "http://TARGET/api/"}
clusters:
  - {name: prod, urls: "http://BROKER", amqp: "amqp://AMQP", vhosts: VHOST, username: user-VHOST, password: <clusters.password>, tls: TLS}
  - {name: denied, urls: "http://user:<in-url>@BROKER", amqp: "amqp://user:<in-url>@AMQP"}
  - {name: failing, urls: "http://user:<in-url>@TARGET", amqp: "amqp://user:<in-url>@TARGET"}
default_owner: platform
owners:
  - {name: platform, slack: {webhook_url: "WORKING"}}
  - name: payments
    api_token: <owners.api_token>
    slack: [{channel: "#payments"}, {webhook_url: "http://TARGET/services/<owners.slack.webhook_url>"}]
    pagerduty: {routing_key: <owners.pagerduty.routing_key>, url: "http://TARGET/<owners.pagerduty.url>", tls: TLS}
    alertmanager: {urls: "http://TARGET/<owners.alertmanager.urls>", username: user, password: <owners.alertmanager.password>, tls: TLS}
    webhook: {url: "http://TARGET/hook?key=<owners.webhook.url>", username: user, password: <owners.webhook.password>, tls: TLS}
  - name: search
    alertmanager: {urls: "http://TARGET", bearer_token: <owners.alertmanager.bearer_token>}
    webhook: {url: "http://TARGET", bearer_token: <owners.webhook.bearer_token>}
apps:
  - {name: a, cluster: prod, owner: search, urls: "http://TARGET/metrics?key=<in-query>", username: user, password: <apps.password>, tls: TLS}
  - {name: b, cluster: prod, owner: search, prometheus: {url: "http://TARGET", labels: {job: b}}, bearer_token: <apps.bearer_token>}
  - {name: c, cluster: prod, owner: search, dns: "http://user:<in-url>@TARGET"}
contracts: [{queues: orders, owner: payments, tier: critical, tap: true}]
`

// schemaNode is as much of JSON Schema as it takes to find the keys.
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

func TestASecretIsPlantedInEveryKeyThatTakesOne(t *testing.T) {
	var schema schemaNode
	rig.Check(t, json.Unmarshal(rig.Must(config.Schema())(t), &schema))
	keys := schema.secretKeys(schema, "")
	if !slices.Contains(keys, "owners.slack.webhook_url") {
		t.Fatalf("the schema was misread: %q", keys)
	}
	for _, key := range keys {
		if !strings.Contains(plantedConfig, "<"+key+">") {
			t.Errorf("add <%s> to plantedConfig", key)
		}
	}
}

// repeatRequest fails as a debugging proxy does, with all that it was sent.
func repeatRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // it repeats what came
	key := regexp.MustCompile(planted + `\w*`).Find(body)
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, "Cannot %s %s as %s %s", r.Method, r.URL, r.Header.Get("Authorization"), key)
}

func TestPlantedSecretsAppearInNoOutput(t *testing.T) {
	t.Parallel()
	t.Run("nothing listens", func(t *testing.T) {
		newScene(t).searchForSecrets(plantedConfig, rig.Loopback(rig.FreePort()))
	})
	t.Run("errors repeat the request", func(t *testing.T) {
		s := newScene(t)
		target := httptest.NewServer(http.HandlerFunc(repeatRequest))
		defer target.Close()
		// Without PostgreSQL there is a ledger file to search.
		s.searchForSecrets(regexp.MustCompile("ledger:.*").ReplaceAllString(plantedConfig, ""), target.Listener.Addr().String())
	})
}

func (s *scene) searchForSecrets(template, target string) {
	config, secrets := s.plant(template, target)
	s.declareWithDLQ("orders", "classic")
	s.reject("orders", "order-1")
	s.thumper = rig.NewService(s.T, config, "--log-level", "debug")
	rig.Eventually(s, "every receiver but the default owner's has failed", func() bool {
		m := s.thumper.Metrics(s)
		return len(m.Select("thumper_receiver_up")) > 1 && m.Sum("thumper_receiver_up") == 1
	})
	s.awaitAlert(platform, "denied")
	s.awaitAlert(platform, "failing")

	outputs := s.commandOutputs(target)
	rig.WriteFile(s, s.thumper.Dir, "thumper.yml", strings.NewReplacer("password:", "pasword:", "http://", "htp://").Replace(config))
	s.thumper.Signal(syscall.SIGHUP)
	s.awaitAlert(platform, "bad-config")
	s.crawl(outputs)
	s.thumper.Stop()
	outputs["the log"] = s.thumper.Output()
	outputs["Slack"] = fmt.Sprint(s.slack.Messages())
	for _, path := range rig.Must(filepath.Glob(filepath.Join(s.thumper.Dir, "state", "*")))(s) {
		outputs[path] = string(rig.Must(os.ReadFile(path))(s))
	}
	for where, text := range outputs {
		for _, secret := range secrets {
			if at := strings.Index(text, secret); at >= 0 {
				s.Errorf("%s holds a secret: %q", where, text[max(0, at-150):min(len(text), at+50)])
			}
		}
	}
}

// plant fills in the template, and returns with it the texts that must not be seen.
func (s *scene) plant(template, target string) (config string, secrets []string) {
	certificates, working := rig.NewCertificates(s), s.slack.WebhookURL(platform)
	secrets = []string{planted, working, strings.Split(string(rig.Must(os.ReadFile(certificates.Key))(s)), "\n")[5]}
	config = regexp.MustCompile(`<[a-z_.-]+>`).ReplaceAllStringFunc(template, func(key string) string {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte("user:"+secretOf(key))))
		return secretOf(key)
	})
	s.broker.Put(s, rig.Path("users", "user-"+s.vhost), fmt.Sprintf(`{"password":%q,"tags":"monitoring"}`, secretOf("<clusters.password>")))
	s.broker.Permit(s, "user-"+s.vhost, s.vhost, "^$", "^$", "^$")
	return strings.NewReplacer("TARGET", target, "BROKER", s.broker.HTTPAddress, "AMQP", s.broker.AMQPAddress,
		"VHOST", s.vhost, "TLS", certificates.YAML(), "WORKING", working).Replace(config), secrets
}

// secretOf names its key, so that a leak tells where it came from.
func secretOf(key string) string {
	return planted + regexp.MustCompile(`\W`).ReplaceAllString(key, "")
}

func (s *scene) commandOutputs(target string) map[string]string {
	expand := strings.NewReplacer("CONFIG", "--config "+s.thumper.Config, "SERVER", "--server "+s.thumper.URL,
		"FAILING", "http://user:"+secretOf("<in-url>")+"@"+target,
		"WORKING", "http://user-"+s.vhost+":"+secretOf("<clusters.password>")+"@"+s.broker.HTTPAddress)
	outputs := map[string]string{}
	for _, line := range []string{
		"check CONFIG", "check CONFIG -o json", "check CONFIG --offline", "check --url FAILING", "test-alert CONFIG",
		"init --url WORKING", "init --url FAILING", "status SERVER", "status SERVER -o json", "status --server FAILING",
		"silence add SERVER --queue none --for 1m --reason test", "silence list SERVER", "silence list --server FAILING", "acknowledge orders SERVER",
		"dlq list CONFIG --cluster prod", "dlq list CONFIG --cluster denied", "dlq inspect orders.dlq CONFIG --cluster prod",
		"dlq export orders.dlq CONFIG --cluster failing", "dlq replay orders.dlq CONFIG --cluster prod --amqp amqp://" + rig.Loopback(rig.FreePort()),
		"drill CONFIG SERVER --cluster failing", "drill CONFIG SERVER --cluster prod --like orders",
	} {
		cmd := exec.Command(rig.Thumper(s), strings.Fields(expand.Replace(line))...)
		cmd.Env = append(cmd.Environ(), "THUMPER_TOKEN="+secretOf("<api_token>"), "XDG_STATE_HOME="+filepath.Join(s.thumper.Dir, "commands"))
		out, _ := cmd.CombinedOutput() // most are meant to fail
		outputs["thumper "+line] = string(out)
		if len(out) == 0 || strings.Contains(string(out), "unknown flag") {
			s.Errorf("thumper %s did not run: %s", line, out)
		}
	}
	return outputs
}

// crawl adds the metrics, the API's replies, and every page that links lead to.
func (s *scene) crawl(outputs map[string]string) {
	paths := []string{"/", "/metrics", "/-/ready", "/api/v1/queue?cluster=prod&name=orders&vhost=" + s.vhost}
	for name := range strings.FieldsSeq("status queues incidents findings audit nodes sources receivers notifications silences") {
		paths = append(paths, "/api/v1/"+name)
	}
	relativeLink := regexp.MustCompile(`href="(?:\./)?([^":#?][^":#]*)"`)
	for i := 0; i < min(len(paths), 100); i++ {
		outputs[paths[i]] = rig.Must(s.thumper.Get(paths[i]))(s)
		for _, link := range relativeLink.FindAllStringSubmatch(outputs[paths[i]], -1) {
			if path := "/" + html.UnescapeString(link[1]); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
}
