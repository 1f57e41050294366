// Package testalert sends a harmless message to each owner's receivers, and says what to fix.
package testalert

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/terminal"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

// longestWait is the longest Retry-After that is worth keeping someone at a terminal for.
const longestWait = 30 * time.Second

// Outcome is how a check went.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "FAILED"
	Skipped Outcome = "skipped"
)

// Result is one check: of an owner's receiver, or with no owner of a Slack token.
type Result struct {
	Owner   string
	Target  string
	Outcome Outcome
	Detail  string
}

// Run tries the receivers of one owner, or of all if owner is "".
func Run(ctx context.Context, routing model.Routing, owner string) ([]Result, error) {
	owners, err := choose(routing, owner)
	if err != nil {
		return nil, err
	}
	results := tokens(ctx, routing.Slack, owners)
	lanes := map[string][]attempt{}
	for _, o := range owners {
		if len(o.Receivers) == 0 {
			results = append(results, Result{o.Name, "-", Skipped, "no receiver: alerts go to the log and the page"})
		}
		for _, r := range o.Receivers {
			result := Result{o.Name, strings.TrimSpace(string(r.Kind) + " " + r.Channel), OK, accepted[r.Kind]}
			switch sender, err := receivers.New(routing, r); {
			case err != nil:
				result.Outcome, result.Detail = Failed, err.Error()
			case !o.Notify:
				result.Outcome, result.Detail = Skipped, "notify is false"
			default:
				lane := sender.Traits().RateLimitKey
				lanes[lane] = append(lanes[lane], attempt{sender, post(o, r), len(results)})
			}
			results = append(results, result)
		}
	}
	var sending sync.WaitGroup
	for _, lane := range lanes {
		sending.Go(func() { sendAll(ctx, lane, results) })
	}
	sending.Wait()
	return results, nil
}

var accepted = map[model.ReceiverKind]string{
	model.SlackChannel: "posted",
	model.SlackWebhook: "posted",
	model.Alertmanager: "every member holds ThumperTrial, which ends by itself in 2m",
	model.PagerDuty:    "accepted, and pages nobody; look for it under the service's recent changes",
	model.JSONWebhook:  "accepted",
}

func choose(routing model.Routing, name string) ([]model.Owner, error) {
	if name == "" {
		return routing.Owners, nil
	}
	if owner, ok := routing.Owner(name); ok {
		return []model.Owner{owner}, nil
	}
	var names []string
	for _, owner := range routing.Owners {
		names = append(names, owner.Name)
	}
	return nil, fmt.Errorf("unknown owner %q; the config has %s", name, display.SomeOf(names, 20))
}

// tokens checks Slack's credentials, if any of the owners relies on them.
func tokens(ctx context.Context, app model.SlackApp, owners []model.Owner) []Result {
	used := false
	for _, o := range owners {
		for _, r := range o.Receivers {
			used = used || o.Notify && r.Kind == model.SlackChannel
		}
	}
	if !used || app.Token == "" {
		return nil
	}
	check := func(key, detail string, err error) Result {
		if err != nil {
			return Result{"", key, Failed, err.Error()}
		}
		return Result{"", key, OK, detail}
	}
	who, err := slack.Identify(ctx, app)
	buttons := Result{"", "slack.app_token", Skipped, "not set, so messages have no buttons"}
	if app.AppToken != "" {
		buttons = check("slack.app_token", "Socket Mode is available for the buttons", slack.CheckAppToken(ctx, app))
	}
	return []Result{check("slack.token", who, err), buttons}
}

func post(owner model.Owner, r model.Receiver) notify.Post {
	p := notify.Post{Kind: notify.Trial, At: time.Now(), Owner: owner.Name}
	if len(r.Mentions) > 0 {
		p.Note = "A critical incident will mention " + strings.Join(r.Mentions, ", ") + ". This trial does not."
	}
	return p
}

type attempt struct {
	sender notify.Sender
	post   notify.Post
	result int
}

// sendAll works off one lane at its pace, so that owners who share a channel do not fail each other.
func sendAll(ctx context.Context, lane []attempt, results []Result) {
	for i, a := range lane {
		if i > 0 {
			_ = retry.Sleep(ctx, a.sender.Traits().Pace) // Send reports an ended context
		}
		_, err := a.sender.Send(ctx, a.post)
		if failure, ok := errors.AsType[*notify.SendError](err); ok && failure.RetryAfter > 0 && failure.RetryAfter <= longestWait {
			_ = retry.Sleep(ctx, failure.RetryAfter)
			_, err = a.sender.Send(ctx, a.post)
		}
		if err != nil {
			results[a.result].Outcome, results[a.result].Detail = Failed, err.Error()
		}
	}
}

// Print writes the results as a table. It reports success if something was sent and nothing failed.
func Print(w io.Writer, results []Result) (success bool, err error) {
	var rows [][]string
	sent, failed := false, false
	for _, r := range results {
		sent, failed = sent || r.Outcome == OK && r.Owner != "", failed || r.Outcome == Failed
		rows = append(rows, []string{string(r.Outcome), r.Owner, r.Target, r.Detail})
	}
	var text terminal.Text
	text.Table([]string{"RESULT", "OWNER", "RECEIVER", "DETAIL"}, rows)
	if !sent && !failed {
		text.Line("")
		text.Line("Nothing was sent, so an incident would reach nobody. Give an owner a receiver, with notify on.")
	}
	_, err = io.WriteString(w, text.String())
	return sent && !failed, err
}
