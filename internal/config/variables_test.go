package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// setEnv takes NAME=value.
func setEnv(t *testing.T, assignments ...string) {
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func commandLine(t *testing.T, args ...string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	for name, value := range map[string]string{"config": "", "url": "", "state": "", "log-level": "info"} {
		flags.String(name, value, "")
	}
	rig.Check(t, flags.Parse(args))
	return flags
}

func TestVariablesAloneDescribeAClusterAndASlackChannel(t *testing.T) {
	setEnv(t, "THUMPER_URL=http://u:a${b} #c@rmq-1, http://rmq-2", "THUMPER_CLUSTER_NAME=prod",
		"THUMPER_CLUSTER_AMQP=amqp://rmq-1", "THUMPER_CLUSTER_TLS_SERVER_NAME=0123",
		"THUMPER_SLACK_TOKEN_FILE="+write(t, t.TempDir(), "token", "xoxb-1\n"), "THUMPER_SLACK_CHANNEL=#ops",
		"THUMPER_SLACK_MENTION=U123,here", "THUMPER_DEFAULTS_MAX_READY=5,000", "THUMPER_INTERVAL=2s\n", "THUMPER_NOTIFY=")
	c := rig.Must(FromFlags(commandLine(t)))(t)
	checkEqual(t, c.Clusters, []model.Cluster{{
		Name: "prod", URLs: []string{"http://rmq-1", "http://rmq-2"}, AMQP: []string{"amqp://rmq-1"},
		Username: "u", Password: "a${b} #c", TLS: model.TLS{ServerName: "0123"}, UIURL: "http://rmq-1",
		Interval: 2 * time.Second, TopologyInterval: 24 * time.Second, Timeout: time.Minute,
	}})
	checkEqual(t, c.Routing.Slack, model.SlackApp{Token: "xoxb-1", APIURL: "https://slack.com/api/"})
	checkEqual(t, c.Routing.Owners, []model.Owner{{
		Name: "default", Notify: true, RemindAfter: 30 * time.Minute, Receivers: []model.Receiver{
			{Kind: model.SlackChannel, MinSeverity: model.Info, Channel: "#ops", Mentions: []string{"U123", "here"}},
		},
	}})
	checkEqual(t, c.Contracts.Defaults.MaxReady, model.Some[int64](5000))
	checkEqual(t, c.Notes, nil)
}

func TestVariableReplacesOneKeyOfTheFile(t *testing.T) {
	setEnv(t, "THUMPER_INTERVAL=3s", "THUMPER_SLACK_TOKEN=xoxb-new", "THUMPER_DEFAULTS_DISABLE=wait",
		"THUMPER_API_TOKEN_FILE="+write(t, t.TempDir(), "token", "new"))
	c := load(t, oneCluster+`
interval: 1s
api_token: old
slack: {token_file: missing, app_token: xapp-1}
defaults: {max_ready: 7, disable: [backlog, stalled]}`)
	checkEqual(t, c.Clusters[0].Interval, 3*time.Second)
	checkEqual(t, c.APIToken, "new")
	checkEqual(t, c.Routing.Slack, model.SlackApp{Token: "xoxb-new", AppToken: "xapp-1", APIURL: "https://slack.com/api/"})
	checkEqual(t, c.Contracts.Defaults.MaxReady, model.Some[int64](7))
	checkEqual(t, c.Contracts.Defaults.Disable, model.Rules(model.Wait))
}

func TestFileErrorsKeepTheirLinesNextToVariables(t *testing.T) {
	setEnv(t, "THUMPER_DEFAULTS_FOR=30", "THUMPER_SLACK_TOKEN=xoxb-1")
	_, got := tryLoad(t, oneCluster+"slack: xoxb-2\ndefaults:\n  max_wiat: 1m\nledger.postgres_url: x")
	checkEqual(t, got, `thumper.yml:2: slack must hold keys with values, such as token: …
thumper.yml:4: unknown key "max_wiat"; did you mean "max_wait"?
thumper.yml:5: unknown key "ledger.postgres_url"; did you mean "ledger"?
THUMPER_DEFAULTS_FOR: a duration needs a unit, as in 30s, 5m, 2h or 1d`)
}

func TestOmittedKeyKeepsItsDefault(t *testing.T) {
	c := load(t, oneCluster+"interval: ${THUMPER_TEST_UNSET:-}\nnotify: ''\nslack: {api_url: '${THUMPER_TEST_UNSET:-}'}")
	checkEqual(t, c.Clusters[0].Interval, 5*time.Second)
	checkEqual(t, c.Routing.Owners[0].Notify, true)
	checkEqual(t, c.Routing.Slack.APIURL, "https://slack.com/api/")
}

func TestVariableThatAFileReferencesSetsNothingElse(t *testing.T) {
	setEnv(t, "THUMPER_API_TOKEN=one-team", "THUMPER_URL=https://thumper", "THUMPER_STATE=prod", "THUMPER_INTERVALL=1s")
	c := load(t, "clusters: {name: '${THUMPER_STATE}', urls: http://rmq, interval: '${THUMPER_INTERVALL}'}\n"+
		"include: team.yml\nexternal_url: ${THUMPER_URL}",
		"team.yml", "owners: {name: a, api_token: '${THUMPER_API_TOKEN}'}")
	checkEqual(t, []model.Secret{c.APIToken, c.Routing.Owners[0].APIToken}, []model.Secret{"", "one-team"})
	checkEqual(t, c.Clusters[0].URLs, []string{"http://rmq"})
	checkEqual(t, rig.Must(ReadFlags(commandLine(t), c))(t).StateDir, "")
	checkEqual(t, c.Notes, nil)
}

func TestOnlyVariablesThatLookLikeOursGetAWarning(t *testing.T) {
	for name, want := range map[string]string{
		"THUMPER_INTERVALL":     "did you mean THUMPER_INTERVAL?",
		"THUMPER_LSITEN":        "did you mean THUMPER_LISTEN?",
		"THUMPER_log_level":     "did you mean THUMPER_LOG_LEVEL?",
		"THUMPER_SLACK_WEBHOOK": "did you mean THUMPER_SLACK_WEBHOOK_URL?",
		"THUMPER_CLUSTER_URLS":  "did you mean THUMPER_URL?",
		"THUMPER_SLACK_URL":     "unknown variable",
		"THUMPER_URL":           "it is ignored",
		"THUMPER_SLACK_CHANNEL": "it is ignored",

		"THUMPER_TOOLS": "", "THUMPER_RABBITMQ": "", "THUMPER_FLAGS": "", "THUMPER_TOKEN": "", "THUMPER_PASSWORD": "",
		"THUMPER_USERNAME": "", "THUMPER_SERVER": "", "THUMPER_LISTEN": "", "THUMPER_PORT": "",
		"THUMPER_SERVICE_HOST": "", "THUMPER_SERVICE_PORT": "", "THUMPER_PORT_9742_TCP_ADDR": "", "THUMPER_": "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "hunter2")
			got := strings.Join(load(t, oneCluster).Notes, "\n")
			namesIt := strings.HasPrefix(got, name+": ") && strings.Contains(got, want)
			if want == "" && got != "" || want != "" && !namesIt || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestInvalidVariableIsNamedInTheError(t *testing.T) {
	for assignments, want := range map[string]string{
		"THUMPER_URL=rmq:15672":                           "THUMPER_URL: the URL must start with http://",
		"THUMPER_URL=http://u@rmq RABBITMQ_PASSWORD=":     "THUMPER_URL: the user has no password",
		"THUMPER_URL= THUMPER_ULR=http://rmq":             "THUMPER_ULR: unknown variable; did you mean THUMPER_URL?\ngive",
		"THUMPER_SLACK_CHANNEL=ops":                       "THUMPER_SLACK_CHANNEL: a Slack channel needs THUMPER_SLACK_TOKEN",
		"THUMPER_URL=http://u:a,b@rmq":                    "THUMPER_URL: a comma separates two URLs; write a comma",
		"THUMPER_DEFAULT_OWNER=b":                         `THUMPER_DEFAULT_OWNER: unknown owner "b"; the only choice is`,
		"THUMPER_SLACK_MENTION=here":                      "THUMPER_SLACK_MENTION: slack: give a channel",
		"THUMPER_SLACK_TOKEN=xapp-1":                      "THUMPER_SLACK_TOKEN: slack: token takes the bot token",
		"THUMPER_SLACK_TOKEN_FILE=missing":                "THUMPER_SLACK_TOKEN_FILE: no such file",
		"THUMPER_API_TOKEN=a THUMPER_API_TOKEN_FILE=b":    "THUMPER_API_TOKEN_FILE: api_token is set twice",
		"THUMPER_DEFAULTS_TIER=critcal":                   `THUMPER_DEFAULTS_TIER: unknown value; did you mean "critical"?`,
		"THUMPER_CLUSTER_VHOSTS=a,":                       "THUMPER_CLUSTER_VHOSTS: the list holds an empty value",
		"THUMPER_CLUSTER_TLS_CERT_FILE=variables_test.go": "THUMPER_CLUSTER_TLS_CERT_FILE: tls: a client certificate needs",
	} {
		t.Run(assignments, func(t *testing.T) {
			setEnv(t, "THUMPER_URL=http://rmq")
			setEnv(t, strings.Fields(assignments)...)
			if _, err := FromURL(""); !strings.HasPrefix(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestNoErrorRepeatsTheValueOfASecretVariable(t *testing.T) {
	for name, v := range variables {
		if !v.secret && !v.kind().hidden {
			continue
		}
		for _, value := range []string{"S", "S\nS", "http://u:S,S@h", "http://u:1/S@h", "ftp://u:S@h", "${S", "a, S"} {
			t.Run(name, func(t *testing.T) {
				setEnv(t, "THUMPER_URL=http://rmq", "THUMPER_INTERVAL=hunter2")
				t.Setenv(name, strings.ReplaceAll(value, "S", "hunter2"))
				if _, err := FromURL(""); err == nil || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%q gave %v", value, err)
				}
			})
		}
	}
}

func TestFlagWinsOverItsVariableAndTheVariableOverTheDefault(t *testing.T) {
	read := func(args ...string) Flags { return rig.Must(ReadFlags(commandLine(t, args...), nil))(t) }
	checkEqual(t, read(), Flags{LogLevel: "info"})
	setEnv(t, "THUMPER_LOG_LEVEL=warn", "THUMPER_STATE=/state", "THUMPER_PORT=tcp://10.0.0.1:9742")
	checkEqual(t, read(), Flags{LogLevel: "warn", StateDir: "/state"})
	checkEqual(t, read("--log-level=info", "--state="), Flags{LogLevel: "info", StateDir: "/state"})
}

func TestOrderOfURLAndConfig(t *testing.T) {
	file := func(host string) string { return write(t, t.TempDir(), "thumper.yml", "clusters: {urls: "+host+"}") }
	watched := func(args ...string) string {
		return rig.Must(FromFlags(commandLine(t, args...)))(t).Clusters[0].URLs[0]
	}
	t.Setenv("THUMPER_URL", "http://url-variable")
	checkEqual(t, watched(), "http://url-variable")
	t.Setenv("THUMPER_CONFIG", file("http://config-variable"))
	checkEqual(t, watched(), "http://config-variable")
	checkEqual(t, watched("--config", file("http://config-flag")), "http://config-flag")
	checkEqual(t, watched("--url", "http://u:a,${b}@url-flag"), "http://url-flag")
}

func TestEveryDefaultIsValid(t *testing.T) {
	var check func(section reflect.Type)
	check = func(section reflect.Type) {
		for _, f := range fieldsOf(section) {
			inner := f.Type
			if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			if f.defaultText != "" {
				rig.Check(t, f.kind().parse(f.defaultText, reflect.New(f.Type).Elem()))
			} else if f.isSection(inner) {
				check(inner)
			}
		}
	}
	check(reflect.TypeFor[mainFile]())
}

func TestDefaultOwnerVariableWinsOverBothKeysOfTheFile(t *testing.T) {
	for _, name := range []string{"THUMPER_DEFAULT_OWNER", "THUMPER_DEFAULTS_OWNER"} {
		for _, keys := range []string{"default_owner: a", "defaults: {owner: a}", "default_owner: a\ndefaults: {owner: a}"} {
			t.Run(name, func(t *testing.T) {
				t.Setenv(name, "b")
				c := load(t, oneCluster+"owners: [{name: a}, {name: b}]\n"+keys)
				checkEqual(t, []string{c.Routing.DefaultOwner, c.Contracts.Defaults.Owner}, []string{"b", "b"})
			})
		}
	}
}

func TestOrderOfClusterCredentials(t *testing.T) {
	login := func(url string) string {
		c := rig.Must(FromURL(url))(t).Clusters[0]
		return c.Username + ":" + c.Password.Reveal()
	}
	setEnv(t, "RABBITMQ_USERNAME=a", "RABBITMQ_PASSWORD=1")
	checkEqual(t, login("http://rmq"), "a:1")
	setEnv(t, "THUMPER_CLUSTER_USERNAME=b", "THUMPER_CLUSTER_PASSWORD=2", "THUMPER_CLUSTER_AMQP=amqp://b:2@rmq")
	checkEqual(t, login("http://rmq"), "b:2")
	checkEqual(t, login("http://c@rmq"), "c:2")
	checkEqual(t, login("http://c:3@rmq"), "c:3")
}

func TestLoadWithoutSecretsIgnoresAddressVariables(t *testing.T) {
	for _, url := range []string{"junk", "http://u:a,b@rmq", ""} {
		setEnv(t, "THUMPER_URL="+url, "THUMPER_CLUSTER_AMQP=junk", "THUMPER_CLUSTER_NAME=prod")
		checkEqual(t, rig.Must(LoadWithoutSecrets(""))(t).Clusters[0].Name, "prod")
	}
}

func TestAdviceWithoutAFileNamesVariables(t *testing.T) {
	t.Setenv("THUMPER_SLACK_TOKEN", "xoxb-1")
	checkEqual(t, rig.Must(FromURL("http://rmq"))(t).Notes,
		[]string{"THUMPER_SLACK_TOKEN: no alert is sent with this token, because THUMPER_SLACK_CHANNEL is not set"})
	t.Setenv("THUMPER_DEFAULTS_TAP", "true")
	_, err := FromURL("http://rmq")
	checkEqual(t, fmt.Sprint(err), "THUMPER_DEFAULTS_TAP: tap needs an AMQP connection; set THUMPER_CLUSTER_AMQP")
}
