package slack

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/thumper/thumper/display"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/model"
)

// api is Slack's Web API, with its errors put in the notifier's terms.
type api struct {
	*slackapi.Client
	http *request.Client
}

func newAPI(app model.SlackApp, trust model.TLS) (api, error) {
	client, err := request.New("Slack", model.Receiver{TLS: trust}, app.Token, app.AppToken)
	if err != nil {
		return api{}, err
	}
	return api{http: client, Client: slackapi.New(app.Token.Reveal(),
		slackapi.OptionAppLevelToken(app.AppToken.Reveal()),
		slackapi.OptionAPIURL(cmp.Or(app.APIURL, slackapi.APIURL)),
		slackapi.OptionHTTPClient(client))}, nil
}

// place is what an error may be about.
type place struct {
	// token is the config key of the credential that was used.
	token   string
	channel string
}

func (a api) explain(err error, at place) *notify.SendError {
	if failed, ok := errors.AsType[*notify.SendError](err); ok {
		return failed
	}
	refusal, ok := errors.AsType[slackapi.SlackErrorResponse](err)
	if !ok {
		return a.http.Fail(notify.Uncertain, "its reply cannot be read; check slack.api_url")
	}
	failure, advice := diagnose(refusal.Err, at)
	if refusal.Needed != "" {
		advice += "; it needs " + refusal.Needed
	}
	if details := refusal.ResponseMetadata.Messages; len(details) > 0 {
		advice += ": " + strings.Join(details, "; ")
	}
	return a.http.Fail(failure, advice+" ("+refusal.Err+")")
}

// diagnose says what one of Slack's error codes calls for, and what to fix.
func diagnose(code string, at place) (notify.Failure, string) {
	switch code {
	case "ratelimited", "rate_limited", "message_limit_exceeded":
		return notify.Retry, "too many requests"
	case "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required":
		return notify.Retry, "it is unavailable for now"
	case "internal_error", "fatal_error", "rollup_error":
		return notify.Uncertain, "it failed, and may have taken the message"
	case "message_not_found", "cant_update_message", "edit_window_closed", "thread_not_found", "cannot_reply_to_message",
		"restricted_action_thread_locked", "restricted_action_non_threadable_channel":
		return notify.MessageGone, "the message can no longer be edited or replied to"
	case "invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "no_text", "invalid_payload", "invalid_arguments":
		return notify.Refused, "it refused the message"
	}
	return notify.Unreachable, remedy(code, at)
}

func remedy(code string, at place) string {
	switch code {
	case "channel_not_found":
		return at.channel + " does not exist, or is private: check the name, and /invite the app to a private channel"
	case "not_in_channel":
		return "the app is not in " + at.channel + ": /invite it there, or give it the chat:write.public scope"
	case "is_archived", "channel_is_archived":
		return at.channel + " is archived: unarchive it, or choose another"
	case "restricted_action", "restricted_action_read_only_channel", "action_prohibited", "posting_to_general_channel_denied":
		return "the workspace does not let the app post in " + at.channel + ": ask an admin, or choose another channel"
	case "invalid_auth", "not_authed", "invalid_token":
		return at.token + " is not valid: copy it again from the app's settings"
	case "token_revoked", "token_expired", "account_inactive":
		return at.token + " no longer works: reinstall the app, and copy the new one"
	case "no_service", "no_service_id", "no_active_hooks", "no_team", "team_disabled":
		return at.token + " was removed or disabled: make a new one"
	case "not_allowed_token_type":
		return at.token + " is the wrong kind: slack.token starts with xoxb-, and slack.app_token with xapp-"
	case "missing_scope":
		return at.token + " lacks a scope: add it in the app's settings, then reinstall the app"
	}
	return "it refused the request"
}

// Identify checks the bot token, and says whose it is.
func Identify(ctx context.Context, app model.SlackApp) (string, error) {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		return "", err
	}
	who, err := a.AuthTestContext(ctx)
	if err == nil && who.UserID == "" {
		err = errEmptyReply
	}
	if err != nil {
		return "", a.explain(err, place{token: "slack.token"})
	}
	return display.Printable("@" + who.User + " in workspace " + who.Team), nil
}

// CheckAppToken checks that Socket Mode can be opened. It does not connect,
// which would take presses away from a running Thumper.
func CheckAppToken(ctx context.Context, app model.SlackApp) error {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		return err
	}
	_, address, err := a.StartSocketModeContext(ctx)
	if err == nil && address == "" {
		err = errEmptyReply
	}
	if err != nil {
		return a.explain(err, place{token: "slack.app_token"})
	}
	return nil
}

// errEmptyReply stands for a reply such as {}, in which the library sees no error.
var errEmptyReply = errors.New("empty reply")
