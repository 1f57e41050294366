// Package testalert sends a test message to each owner's receivers, and reports what to fix.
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

const (
	// maxRetryAfter is the longest Retry-After that the command waits for.
	maxRetryAfter    = 30 * time.Second
	maxOwnersInError = 20
	// requestTimeout is shorter than that of thumper serve, because someone is waiting for the result.
	requestTimeout = 10 * time.Second
)

// Outcome is the status of a check.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "FAILED"
	Skipped Outcome = "skipped"
)

// Result is the check of one receiver, or of a Slack token. A token has no Owner.
type Result struct {
	Owner   string
	Target  string
	Outcome Outcome
	Detail  string
}

// Run tests the receivers of one owner, or of all if owner is "".
func Run(ctx context.Context, routing model.Routing, owner string) ([]Result, error) {
	owners, err := selectOwners(routing, owner)
	if err != nil {
		return nil, err
	}
	results := checkTokens(ctx, routing.Slack, owners)
	byRateLimit := map[string][]attempt{}
	for _, o := range owners {
		if len(o.Receivers) == 0 {
			results = append(results, Result{o.Name, "-", Skipped, "no receiver: alerts go to the log and the page"})
		}
		for _, r := range o.Receivers {
			result := Result{o.Name, strings.TrimSpace(string(r.Kind) + " " + r.Channel), OK, receivers.TrialResult(r)}
			sender, err := receivers.New(routing, r)
			switch {
			case err != nil:
				result.Outcome, result.Detail = Failed, err.Error()
			case !o.Notify:
				result.Outcome, result.Detail = Skipped, "notify is false"
			default:
				key := sender.Traits().RateLimitKey
				byRateLimit[key] = append(byRateLimit[key], attempt{sender, trialPost(o, r), len(results)})
			}
			results = append(results, result)
		}
	}
	var sending sync.WaitGroup
	for _, attempts := range byRateLimit {
		sending.Go(func() { sendAll(ctx, attempts, results) })
	}
	sending.Wait()
	return results, nil
}

func selectOwners(routing model.Routing, name string) ([]model.Owner, error) {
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
	return nil, fmt.Errorf("unknown owner %q; the config has %s", name, display.SomeOf(names, maxOwnersInError))
}

// checkTokens checks Slack's tokens, if any of the owners uses them.
func checkTokens(ctx context.Context, app model.SlackApp, owners []model.Owner) []Result {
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
	ctx, cancel := withTimeout(ctx)
	defer cancel()
	var checking sync.WaitGroup
	buttons := Result{"", "slack.app_token", Skipped, "not set, so messages have no buttons"}
	if app.AppToken != "" {
		checking.Go(func() {
			buttons = check("slack.app_token", "Socket Mode is available for the buttons", slack.CheckAppToken(ctx, app))
		})
	}
	bot, err := slack.CheckToken(ctx, app)
	checking.Wait()
	return []Result{check("slack.token", bot, err), buttons}
}

func trialPost(owner model.Owner, r model.Receiver) notify.Post {
	p := notify.Post{Kind: notify.Trial, At: time.Now(), Owner: owner.Name}
	if len(r.Mentions) > 0 {
		p.Note = "A critical incident will mention " + strings.Join(r.Mentions, ", ") + ". This test does not."
	}
	return p
}

type attempt struct {
	sender notify.Sender
	post   notify.Post
	result int // the index of its Result
}

func (a attempt) send(ctx context.Context) error {
	ctx, cancel := withTimeout(ctx)
	defer cancel()
	_, err := a.sender.Send(ctx, a.post)
	return err
}

func withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("this test waits only %s", requestTimeout))
}

// sendAll sends posts that share a rate limit one after another, so that none fails because of another.
func sendAll(ctx context.Context, attempts []attempt, results []Result) {
	for i, a := range attempts {
		if i > 0 {
			_ = retry.Sleep(ctx, a.sender.Traits().Pace) // Send reports an ended context
		}
		err := a.send(ctx)
		failure, ok := errors.AsType[*notify.SendError](err)
		if ok && failure.RetryAfter > 0 && failure.RetryAfter <= maxRetryAfter {
			_ = retry.Sleep(ctx, failure.RetryAfter)
			err = a.send(ctx)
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
		text.Line("Nothing was sent, so an incident would reach nobody. Give an owner a receiver, and turn notify on.")
	}
	_, err = io.WriteString(w, text.String())
	return sent && !failed, err
}
