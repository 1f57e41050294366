package slack

import (
	"cmp"
	"context"
	"errors"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers/request"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// api is a client of Slack's Web API.
type api struct {
	*slackapi.Client
	http *request.Client
}

func newAPI(app model.SlackApp, tls model.TLS) (api, error) {
	client, err := request.New("Slack", model.Receiver{TLS: tls}, request.QuoteNothing, app.Token, app.AppToken)
	if err != nil {
		return api{}, err
	}
	return api{http: client, Client: slackapi.New(app.Token.Reveal(),
		slackapi.OptionAppLevelToken(app.AppToken.Reveal()),
		slackapi.OptionAPIURL(cmp.Or(app.APIURL, slackapi.APIURL)),
		slackapi.OptionHTTPClient(client))}, nil
}

// sendError converts the error of a failed call. token is the config key of the token that the call used.
// err can be nil, because the library sees no error in an empty reply such as {}.
func (a api) sendError(err error, token, channel string) *notify.SendError {
	if failed, ok := errors.AsType[*notify.SendError](err); ok {
		return failed
	}
	response, ok := errors.AsType[slackapi.SlackErrorResponse](err)
	if !ok {
		return a.http.Fail(notify.Uncertain, "the reply cannot be read; check slack.api_url")
	}
	failure, advice := diagnose(response.Err, token, channel)
	if response.Needed != "" {
		advice += "; it needs " + response.Needed
	}
	if details := response.ResponseMetadata.Messages; len(details) > 0 {
		advice += ": " + strings.Join(details, "; ")
	}
	answer := a.http.Fail(failure, advice+" ("+response.Err+")")
	answer.Answered = true
	return answer
}

// diagnose classifies one of Slack's error codes, and explains it.
func diagnose(code, token, channel string) (notify.Failure, string) {
	advice := "the request was refused"
	switch code {
	case "ratelimited", "rate_limited", "message_limit_exceeded":
		return notify.Retry, "too many requests"
	case "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required",
		"update_failed", "external_channel_migrating":
		return notify.Retry, "temporarily unavailable"
	case "internal_error", "fatal_error", "rollup_error":
		return notify.Uncertain, "internal error; the message may have been posted"
	case "message_not_found", "cant_update_message", "edit_window_closed", "is_inactive",
		"cannot_reply_to_message", "restricted_action_thread_locked", "restricted_action_non_threadable_channel":
		return notify.MessageGone, "the message can no longer be edited or replied to"
	case "invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "no_text",
		"invalid_payload", "invalid_arguments":
		return notify.Refused, "the message was refused"
	case "channel_not_found":
		advice = channel + " does not exist, or is private: check the name, and /invite the app to a private channel"
	case "team_not_found":
		advice = token + " is for a whole organization: name " + channel + " by its ID (C…)"
	case "not_in_channel":
		advice = "the app is not in " + channel + ": /invite it there, or give it the chat:write.public scope"
	case "is_archived", "channel_is_archived":
		advice = channel + " is archived: unarchive it, or choose another"
	case "restricted_action", "restricted_action_read_only_channel", "action_prohibited",
		"posting_to_general_channel_denied":
		advice = "the app is not allowed to post in " + channel + ": ask a workspace admin, or choose another channel"
	case "invalid_auth", "not_authed", "invalid_token":
		advice = token + " is not valid: copy it again from the app's settings"
	case "token_revoked", "token_expired", "account_inactive":
		advice = token + " no longer works: reinstall the app, and copy the new one"
	case "no_service", "no_service_id", "no_active_hooks", "no_team", "team_disabled":
		advice = token + " was removed or disabled: create a new one"
	case "not_allowed_token_type":
		advice = token + " is the wrong kind: slack.token starts with xoxb-, and slack.app_token with xapp-"
	case "missing_scope":
		advice = token + " lacks a scope: add it in the app's settings, then reinstall the app"
	}
	return notify.Unreachable, advice
}

// CheckToken checks the bot token, and returns the names of its user and workspace.
func CheckToken(ctx context.Context, app model.SlackApp) (string, error) {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		return "", err
	}
	bot, err := a.AuthTestContext(ctx)
	if err != nil || bot.UserID == "" {
		return "", a.sendError(err, "slack.token", "")
	}
	return display.Printable("@" + bot.User + " in workspace " + bot.Team), nil
}

// CheckAppToken checks that Socket Mode can be opened. It does not connect,
// because Slack would then send it button presses that are meant for a running Thumper.
func CheckAppToken(ctx context.Context, app model.SlackApp) error {
	a, err := newAPI(app, model.TLS{})
	if err != nil {
		return err
	}
	if _, url, err := a.StartSocketModeContext(ctx); err != nil || url == "" {
		return a.sendError(err, "slack.app_token", "")
	}
	return nil
}
