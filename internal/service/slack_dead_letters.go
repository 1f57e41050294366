package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

// otherErrors is the error text of an inspection's group that counts the errors past its limit.
const otherErrors = "(other)"

// slackDeadLetters runs the jobs of the Slack buttons. A result's names, reasons and errors can come from a
// message's headers, so it passes on only the names of known queues, known reasons and fixed texts.
type slackDeadLetters struct {
	monitor jobs.Monitor
	runner  *jobs.Runner
}

func (s slackDeadLetters) Routing() model.Routing { return s.monitor.Config().Routing }

func (s slackDeadLetters) Inspect(ctx context.Context, q render.DLQ, by string) render.Failures {
	result, problem := s.run(ctx, q, by, jobs.Inspect, jobs.Request{IgnoreAge: true}, nil)
	if result.Inspection == nil {
		return render.Failures{Problem: problem}
	}
	return failuresOf(result.Inspection, s.knownQueues(q))
}

func (s slackDeadLetters) DryRun(ctx context.Context, q render.DLQ, by string) (render.Replay, slack.Confirm) {
	result, problem := s.run(ctx, q, by, jobs.Replay, jobs.Request{Preview: true}, nil)
	dryRun := replayOf(result.Replayed, problem, s.knownQueues(q))
	if problem != "" || result.Replayed.Preview == nil {
		return dryRun, nil
	}
	request := jobs.Request{Yes: true, Confirms: result.Replayed.Preview}
	return dryRun, func(ctx context.Context, by string, progress func(read, depth int)) render.Replay {
		result, problem := s.run(ctx, q, by, jobs.Replay, request, progress)
		return replayOf(result.Replayed, problem, s.knownQueues(q))
	}
}

func (s slackDeadLetters) run(
	ctx context.Context, q render.DLQ, by string, verb jobs.Verb, request jobs.Request, progress func(read, depth int),
) (result jobs.Result, _ render.Problem) {
	if q.Owner == "" { // it would act for all owners
		return result, render.NoSuchDLQ
	}
	request.Cluster, request.Vhost, request.Queue = q.Cluster, q.Vhost, q.Name
	err := s.runner.Run(ctx, jobs.Caller{Owner: q.Owner, By: by, Via: "slack"}, verb, request, func(e jobs.Event) error {
		if e.Progress != nil && progress != nil {
			progress(e.Progress.Done, e.Progress.Total)
		}
		if e.Result != nil {
			result = *e.Result
		}
		return nil
	})
	return result, problemOf(result, err)
}

// problemOf takes the result of a job, or the error of one that did not start.
func problemOf(result jobs.Result, startErr error) render.Problem {
	err := cmp.Or(startErr, result.Err)
	refusal, refused := errors.AsType[*dlq.Refusal](err)
	switch {
	case result.Stopped:
		return render.Interrupted
	case result.Replayed != nil && result.Replayed.Stopped != "":
		return render.FailingAgain
	case err == nil:
		return ""
	case errors.Is(err, jobs.ErrOff):
		return render.ActionsOff
	case errors.Is(err, jobs.ErrBusy), refused && refusal.Kind == dlq.QueueLocked:
		return render.Busy
	case errors.Is(err, jobs.ErrNotFound), errors.Is(err, jobs.ErrInvalid):
		return render.NoSuchDLQ
	case errors.Is(err, dlq.ErrExpired), errors.Is(err, dlq.ErrConfirmed):
		return render.OldPreview
	case refused && refusal.Kind == dlq.UnsafeTarget:
		return render.UnsafeTarget
	case refused:
		return render.UnsafeRead
	case amqp.Refused(err, amqp091.AccessRefused):
		return render.NoPermission
	}
	return render.BrokerFailed
}

// knownQueues returns a function that keeps the name of a queue in the vhost of q, and makes any other name "".
func (s slackDeadLetters) knownQueues(q render.DLQ) func(string) string {
	inventory := model.InventoryOf(s.monitor.Reports(), q.Cluster)
	return func(name string) string {
		if inventory == nil || inventory.Profile(model.QueueID{Vhost: q.Vhost, Name: name}) == nil {
			return ""
		}
		return name
	}
}

func failuresOf(inspection *dlq.Inspection, known func(string) string) render.Failures {
	failures := render.Failures{
		Incomplete: inspection.Incomplete != "" || inspection.Unreadable > 0, NotOwned: inspection.NotOwned,
	}
	for _, g := range inspection.Groups {
		group := render.FailureGroup{
			Source: known(g.Source), Reason: dlq.Unknown, Error: g.Error, Count: g.Count, Newest: g.Newest,
		}
		if slices.Contains(dlq.Reasons, g.Reason) {
			group.Reason = g.Reason
		}
		failures.Groups = append(failures.Groups, group)
		failures.MoreErrors = failures.MoreErrors || g.Error == otherErrors
	}
	return failures
}

func replayOf(r *dlq.Replayed, problem render.Problem, known func(string) string) render.Replay {
	if r == nil {
		return render.Replay{Problem: problem}
	}
	convert := func(counts []*dlq.MessageCount) (converted []render.ReplayCount) {
		for _, c := range counts {
			converted = append(converted, render.ReplayCount{Queue: known(c.Queue), Why: string(c.Why), Count: c.Count})
		}
		return converted
	}
	replay := render.Replay{
		Moved: convert(r.Targets), Left: convert(r.Left), Problem: problem,
		Incomplete: r.Incomplete != "" || r.Unreadable > 0,
	}
	if !r.BrokeOff {
		replay.Remaining = r.Remaining
	}
	return replay
}
