// Package drill causes failures on its own queues, counts what happens to the messages, and measures how long a
// running Thumper takes to notify the owner.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	brokeramqp "github.com/thumper/thumper/collector/amqp"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// DefaultMessages is how many messages each scenario sends by default.
const DefaultMessages = 20

const (
	minMessages, maxMessages = 2, 10000
	defaultWait              = 90 * time.Second
	// workTimeout limits everything that a scenario does, except waiting for the notification and for a restart.
	workTimeout    = 3 * time.Minute
	restartTimeout = 10 * time.Minute
	closeTimeout   = time.Second
)

// Options configure a drill.
type Options struct {
	Vhost string
	// Like is a queue whose settings, contract and owner are copied.
	Like  string
	Owner string
	// Only are the scenarios to run; none means all.
	Only     []string
	Messages int
	// Restart is a shell command that restarts the broker.
	Restart string
	// Server is the running Thumper. If it is nil, only the messages are checked.
	Server *client.Client
	// Wait is how long the notification may take.
	Wait    time.Duration
	Routing model.Routing
	// Progress gets a line after each step.
	Progress *log.Logger
}

// run is one drill.
type run struct {
	Options
	view      *broker.View
	id        string
	setup     setup
	scenarios []*scenarioRun
	// notifications is nil if notifications are not checked.
	notifications *notificationCache
}

// Run runs the scenarios concurrently, then the restart scenario, and removes everything that it declared.
func Run(ctx context.Context, view *broker.View, options Options) (report Report, err error) {
	r, err := plan(ctx, view, options)
	if err != nil {
		return report, err
	}
	report = Report{
		Run: r.id, Cluster: view.Cluster.Name, Vhost: r.Vhost, Like: r.Like, Owner: r.Owner,
		Results: []Result{}, Notes: append([]string{}, r.setup.notes...),
	}
	if report.Cleared, err = Clean(ctx, r.view, r.Vhost); err != nil {
		return report, err
	}
	alive, err := r.lock(ctx)
	if err != nil {
		return report, r.addPermissionHint(err)
	}
	defer func() {
		err = errors.Join(r.addPermissionHint(err), r.cleanUp(context.WithoutCancel(ctx)))
		brokeramqp.Close(alive, closeTimeout)
	}()
	if err := r.declareAll(ctx); err != nil {
		return report, err
	}
	report.Notes = append(report.Notes, r.policyNotes()...)
	r.prepareNotifyCheck(ctx, &report)

	scenarios := slices.DeleteFunc(slices.Clone(r.scenarios), func(s *scenarioRun) bool {
		return s.name == lossName && r.notifications == nil // it checks only the notification
	})
	report.Results = make([]Result, len(scenarios))
	var running sync.WaitGroup
	for i, s := range scenarios {
		if s.name == restartName { // it is last, because it would break the others
			running.Wait()
		}
		running.Go(func() { report.Results[i] = s.execute(ctx) })
	}
	running.Wait()
	if ctx.Err() != nil {
		return report, errors.New("the drill was interrupted")
	}
	anyFailed := slices.ContainsFunc(report.Results, func(r Result) bool { return !r.Passed })
	report.Passed = report.NotifyCheckError == "" && !anyFailed
	return report, nil
}

func plan(ctx context.Context, view *broker.View, options Options) (*run, error) {
	r := &run{Options: options, view: view, id: broker.NewRunID(), setup: recommendedSetup()}
	r.Messages, r.Wait = cmp.Or(r.Messages, DefaultMessages), cmp.Or(r.Wait, defaultWait)
	if r.Messages < minMessages || r.Messages > maxMessages {
		return nil, fmt.Errorf("--limit must be from %d to %d", minMessages, maxMessages)
	}
	if len(view.Alarms) > 0 {
		alarm := view.Alarms[0]
		return nil, fmt.Errorf("a %s on %s blocks publishers; run the drill after it has cleared", alarm.Rule, alarm.Node)
	}
	if r.Like != "" {
		like, err := dlq.FindQueue(ctx, view, r.Vhost, r.Like)
		if err != nil {
			return nil, err
		}
		if r.setup, err = setupOf(like); err != nil {
			return nil, err
		}
		r.Vhost, r.Owner = like.ID.Vhost, cmp.Or(r.Owner, like.Contract.Owner)
	}
	r.Vhost, r.Owner = ChooseVhost(view, r.Vhost), cmp.Or(r.Owner, r.Routing.DefaultOwner)
	if !view.Cluster.Vhosts.Match(r.Vhost) {
		return nil, errors.New("choose a watched vhost with --vhost")
	}
	for _, name := range r.Only {
		switch {
		case !slices.Contains(Names(), name):
			return nil, fmt.Errorf("unknown drill %q; use any of: %s", name, strings.Join(Names(), ", "))
		case name == restartName && r.Restart == "":
			return nil, errors.New("the restart drill needs --restart-command")
		case name == lossName && r.Server == nil:
			return nil, errors.New("the message-loss drill checks only the alert, so it cannot run with --no-alerts")
		}
	}
	for _, s := range allScenarios {
		if (len(r.Only) == 0 || slices.Contains(r.Only, s.name)) && (s.name != restartName || r.Restart != "") {
			r.scenarios = append(r.scenarios, newScenarioRun(r, s))
		}
	}
	return r, nil
}

// ChooseVhost returns the requested vhost, else the only watched vhost, else "/".
func ChooseVhost(view *broker.View, asked string) string {
	if vhosts := view.Snapshot.Vhosts; asked == "" && len(vhosts) == 1 {
		return vhosts[0].Name
	}
	return cmp.Or(asked, "/")
}

func (r *run) logf(format string, args ...any) {
	r.Progress.Print(display.Printable(fmt.Sprintf(format, args...)))
}

// policyNotes names the users' policies that set limits on the drill's queues. No argument can raise those limits.
func (r *run) policyNotes() (notes []string) {
	const note = "Policy %q matches the drill's queues, and its limits apply to them."
	for _, s := range r.scenarios {
		for name, declared := range map[string]queueSetup{s.work: s.setup.work, s.dlq: s.setup.dlq} {
			p := r.view.Inventory.Profile(model.QueueID{Vhost: r.Vhost, Name: name})
			if p != nil && p.Effective.DelayedRetry != "" {
				notes = append(notes, "A policy gives the drill's queues delayed retry. A long delay can show as lost messages.")
			}
			if p == nil || limits(*p.Effective) == limits(declared.Settings) {
				continue
			}
			for _, policy := range []*model.Policy{p.AppliedPolicy, p.AppliedOperatorPolicy} {
				if policy != nil && limits(topology.ParseSettings(policy.Definition, "")) != limits(model.Settings{}) {
					notes = append(notes, fmt.Sprintf(note, policy.Name))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(notes)))
}

func limits(s model.Settings) [4]model.Count {
	return [...]model.Count{s.MessageTTL, s.MaxLength, s.MaxLengthBytes, s.DeliveryLimit}
}
