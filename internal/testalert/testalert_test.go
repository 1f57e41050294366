package testalert_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/testalert"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/fakeslack"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func routingFor(s *fakeslack.Server) model.Routing {
	payments := model.Receiver{Kind: model.SlackChannel, Channel: "#payments", Mentions: []string{"S0123ABCD"}}
	platform := model.Receiver{Kind: model.SlackWebhook, URLs: []model.Secret{model.Secret(s.WebhookURL("#platform"))}}
	return model.Routing{
		Slack: model.SlackApp{Token: model.Secret(s.Token()), AppToken: model.Secret(s.AppToken()), APIURL: s.APIURL()},
		Owners: []model.Owner{
			{Name: "payments", Notify: true, Receivers: []model.Receiver{payments}},
			{Name: "platform", Notify: true, Receivers: []model.Receiver{platform}},
			{Name: "search", Receivers: []model.Receiver{{Kind: model.SlackChannel, Channel: "#search"}}},
			{Name: "logs", Notify: true},
		},
	}
}

func run(t *testing.T, routing model.Routing, owner string) (table string, success bool) {
	var out strings.Builder
	success = rig.Must(testalert.Print(&out, rig.Must(testalert.Run(t.Context(), routing, owner))(t)))(t)
	return out.String(), success
}

func TestATrialReachesEachOwnerAndMentionsNobody(t *testing.T) {
	s := fakeslack.New(t)
	s.Inject(fakeslack.Fault{Kind: fakeslack.RateLimit, Method: "webhook", Times: 1})
	table, success := run(t, routingFor(s), "")
	rig.Golden(t, "testdata/success.txt", table)
	if !success || len(s.Messages()) != 2 || len(s.In("#platform")) != 1 || len(s.In("#payments")[0].Notifies) > 0 {
		t.Errorf("success is %v, with %+v", success, s.Messages())
	}
}

func TestATrialSaysWhatIsWrong(t *testing.T) {
	type fault = func(*fakeslack.Server, *model.SlackApp)
	scopes := func(scope string) fault { return func(s *fakeslack.Server, _ *model.SlackApp) { s.SetScopes(scope) } }
	channel := func(name string, state fakeslack.ChannelState) fault {
		return func(s *fakeslack.Server, _ *model.SlackApp) { s.SetChannel(name, state) }
	}
	badToken := func(_ *fakeslack.Server, app *model.SlackApp) { app.Token += "x" }
	badAppToken := func(_ *fakeslack.Server, app *model.SlackApp) { app.AppToken += "x" }
	swappedToken := func(_ *fakeslack.Server, app *model.SlackApp) { app.Token = app.AppToken }
	for want, inject := range map[string]fault{
		`slack.token .* slack.token is not valid`:         badToken,
		`slack.app_token .* slack.app_token is not valid`: badAppToken,
		`slack.token is the wrong kind`:                   swappedToken,
		`slack.token lacks a scope.* needs chat:write`:    scopes("connections:write"),
		`app_token lacks a scope.* needs connections:`:    scopes("chat:write"),
		`payments .* not in channel #payments: /invite`:   channel("#payments", fakeslack.NotJoined),
		`platform .* its channel is archived`:             channel("#platform", fakeslack.Archived),
	} {
		s := fakeslack.New(t)
		routing := routingFor(s)
		inject(s, &routing.Slack)
		table, success := run(t, routing, "")
		leaked := strings.Contains(table, s.Token()) || strings.Contains(table, s.AppToken())
		if success || leaked || !regexp.MustCompile("FAILED .*"+want).MatchString(table) {
			t.Errorf("want %q in:\n%s", want, table)
		}
	}
}

func TestSendingNothingIsAFailure(t *testing.T) {
	s := fakeslack.New(t)
	for _, owner := range []string{"search", "logs"} {
		table, success := run(t, routingFor(s), owner)
		if success || !strings.Contains(table, "Nothing was sent") || len(s.Requests()) > 0 {
			t.Errorf("%s:\n%s", owner, table)
		}
	}
}

func TestTheCommandsExitCodes(t *testing.T) {
	s := fakeslack.New(t)
	s.SetChannel("#platform", fakeslack.Missing)
	config := rig.WriteFile(t, t.TempDir(), "thumper.yml", fmt.Sprintf(`
clusters: [{name: prod, urls: "http://%s", username: thumper, password: unused}]
slack: {token: %s, api_url: "%s"}
owners:
  - {name: payments, slack: {channel: "#payments"}}
  - {name: platform, slack: {channel: "#platform"}}
default_owner: platform
`, rig.Loopback(rig.FreePort()), s.Token(), s.APIURL()))
	for code, c := range []struct{ owner, want string }{
		{"payments", "posted"}, {"", "#platform does not exist"}, {"paymnets", "the config has payments, platform"},
	} {
		cmd := exec.Command(rig.Thumper(t), "test-alert", "--config", config, "--owner", c.owner)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), c.want) {
			t.Errorf("--owner %q exits with %d:\n%s", c.owner, cmd.ProcessState.ExitCode(), out)
		}
	}
	cmd := exec.Command(rig.Thumper(t), "test-alert", "--owner", "payments")
	cmd.Env = []string{"THUMPER_CONFIG=" + config}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("with THUMPER_CONFIG: %v\n%s", err, out)
	}
}
