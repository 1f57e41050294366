// Package drill rehearses failures on queues of its own, counts what happens
// to the messages, and times how long a running Thumper takes to tell the owner.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// Defaults of the options.
const (
	DefaultMessages = 20
	MostMessages    = 10000
	DefaultWait     = 90 * time.Second
)

// workTime bounds all that a scenario does besides waiting for the owner to be told.
const workTime = 3 * time.Minute

// Options steer a drill.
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
	// Server is the running Thumper. With nil, only the messages are checked.
	Server *client.Client
	// Wait is how long the owner may take to be told.
	Wait      time.Duration
	Contracts model.Contracts
	Routing   model.Routing
	// Say, if set, is told how the drill is getting on.
	Say func(string)
}

// run is one drill.
type run struct {
	Options
	site     *broker.View
	id       string
	shape    shape
	listener *listener
	stages   []*stage
}

// Run runs the scenarios side by side, then the restart, and removes all that it declared.
func Run(ctx context.Context, site *broker.View, options Options) (report Report, err error) {
	r, err := plan(ctx, site, options)
	if err != nil {
		return report, err
	}
	report = Report{
		Run: r.id, Cluster: site.Cluster.Name, Vhost: r.Vhost, Like: r.Like, Owner: r.Owner,
		Results: []Result{}, Notes: append([]string{}, r.shape.notes...),
	}
	if report.Cleared, err = Clean(ctx, r.site, r.Vhost); err != nil {
		return report, err
	}
	alive, err := r.claim(ctx)
	if err != nil {
		return report, r.explain(err)
	}
	defer func() {
		err = errors.Join(r.explain(err), r.tidy(context.WithoutCancel(ctx)))
		broker.Hangup(alive, time.Second)
	}()
	if err := r.build(ctx); err != nil {
		return report, err
	}
	report.Notes = append(report.Notes, r.policyNotes()...)
	r.listen(ctx, &report)

	report.Results = make([]Result, len(r.stages))
	var side sync.WaitGroup
	for i, s := range r.stages {
		if s.name == restartName { // the last, and it would break the others
			side.Wait()
		}
		side.Go(func() { report.Results[i] = s.play(ctx) })
	}
	side.Wait()
	if ctx.Err() != nil {
		return report, errors.New("the drill was interrupted")
	}
	report.Passed = report.Unheard == "" && !slices.ContainsFunc(report.Results, func(r Result) bool { return !r.Passed })
	return report, nil
}

func plan(ctx context.Context, site *broker.View, options Options) (*run, error) {
	r := &run{Options: options, site: site, id: broker.NewRunID(), shape: referenceShape()}
	r.Messages, r.Wait = cmp.Or(r.Messages, DefaultMessages), cmp.Or(r.Wait, DefaultWait)
	if r.Messages < 2 || r.Messages > MostMessages {
		return nil, fmt.Errorf("--limit must be from 2 to %d", MostMessages)
	}
	if len(site.Alarms) > 0 {
		return nil, fmt.Errorf("a %s on %s blocks publishers; drill when it has cleared", site.Alarms[0].Rule, site.Alarms[0].Node)
	}
	if r.Like != "" {
		like, err := dlq.FindQueue(ctx, site, r.Vhost, r.Like)
		if err != nil {
			return nil, err
		}
		if r.shape, err = shapeOf(like); err != nil {
			return nil, err
		}
		r.Vhost, r.Owner = like.ID.Vhost, cmp.Or(r.Owner, like.Contract.Owner)
	}
	r.Vhost, r.Owner = ChooseVhost(site, r.Vhost), cmp.Or(r.Owner, r.Routing.DefaultOwner)
	if !site.Cluster.Vhosts.Match(r.Vhost) {
		return nil, errors.New("choose a watched vhost with --vhost")
	}
	for _, name := range r.Only {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("unknown drill %q; use any of: %s", name, strings.Join(Names(), ", "))
		} else if name == restartName && r.Restart == "" {
			return nil, errors.New("the restart drill needs --restart-command")
		}
	}
	for _, s := range scenarios {
		if (len(r.Only) == 0 || slices.Contains(r.Only, s.name)) && (s.name != restartName || r.Restart != "") {
			r.stages = append(r.stages, newStage(r, s))
		}
	}
	return r, nil
}

// ChooseVhost returns the vhost that was asked for, else the only one that is watched, else "/".
func ChooseVhost(site *broker.View, asked string) string {
	if vhosts := site.Snapshot.Vhosts; asked == "" && len(vhosts) == 1 {
		return vhosts[0].Name
	}
	return cmp.Or(asked, "/")
}

func (r *run) say(format string, args ...any) {
	if r.Say != nil {
		r.Say(fmt.Sprintf(format, args...))
	}
}

// policyNotes tells of limits that users' policies put on the drill's queues, which no argument can lift.
func (r *run) policyNotes() (notes []string) {
	for _, s := range r.stages {
		for name, asked := range map[string]model.Settings{s.work: s.shape.work.Settings, s.dead: s.shape.dead.Settings} {
			p := r.site.Inventory.Profile(model.QueueID{Vhost: r.Vhost, Name: name})
			if p == nil || limits(*p.Effective) == limits(asked) {
				continue
			}
			for _, policy := range []*model.Policy{p.AppliedPolicy, p.AppliedOperatorPolicy} {
				if policy != nil && limits(topology.ParseSettings(policy.Definition, "")) != limits(model.Settings{}) {
					notes = append(notes, fmt.Sprintf("Policy %q matches the drill's queues, and its limits apply to them.", policy.Name))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(notes)))
}

func limits(s model.Settings) [4]model.Count {
	return [...]model.Count{s.MessageTTL, s.MaxLength, s.MaxLengthBytes, s.DeliveryLimit}
}
