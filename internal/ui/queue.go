package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

const (
	maxQueueFindings = 10
	maxBindingsShown = 3
)

type queuePage struct {
	Card *card
	// OtherFindings are those that the incident's card does not show.
	OtherFindings []entry
	Links         links
	Settings      []setting
	Unjudged      []string
}

// QueuePage is what a queue's page shows besides Queue and Charts.
func (p *page) QueuePage() queuePage {
	d, profile := p.Queue, p.Queue.Row.Profile
	// Any finding about the queue has the queue's links.
	q := queuePage{Links: p.Links(profile.Finding(model.Backlog)), Settings: settings(profile, d.Stats)}
	q.Unjudged = d.Row.Unjudged().Names()
	if d.Incident != nil {
		q.Card = new(p.card(*d.Incident, maxQueueFindings))
		expandLosses(q.Card.Entries)
		if i := slices.IndexFunc(q.Card.Entries, func(e entry) bool { return e.Ended.IsZero() }); i >= 0 {
			q.Card.Entries[i].Expanded = true
		}
	}
	for _, f := range lossesFirst(d.Findings) {
		onCard := f.State == model.Firing && d.Incident != nil && f.Subject == d.Incident.Subject
		if !onCard && len(q.OtherFindings) < maxQueueFindings {
			q.OtherFindings = append(q.OtherFindings, p.Entry(f, d.Name))
		}
	}
	expandLosses(q.OtherFindings)
	return q
}

func expandLosses(entries []entry) {
	for i := range entries {
		entries[i].Expanded = entries[i].Rule == model.MessagesLost
	}
}

// LosesMessages reports whether the page's queue is in breach of its max_lost.
func (p *page) LosesMessages() bool {
	return p.Queue.Row.Report.Breaching(p.Queue.Row.Profile.ID).Has(model.MessagesLost)
}

type setting struct{ Name, Value string }

// settings lists the settings that a queue has. Other arguments are left out, because they can hold anything.
func settings(p *model.Profile, stats model.QueueStats) (all []setting) {
	add := func(name string, set bool, value string) {
		if set {
			all = append(all, setting{name, value})
		}
	}
	s := p.Effective
	add("Consumers", true, formatCount(stats.Consumers))
	add("State in the broker", true, cmp.Or(stats.State, unknownNumber))
	add("Node", true, cmp.Or(stats.Node, unknownNumber))
	add("Replicas online", stats.Members > 0, fmt.Sprintf("%d of %d", stats.Online, stats.Members))
	add("Durable", true, map[bool]string{true: "yes", false: "no"}[p.Durable])
	add("Size of ready messages", stats.ReadyBytes.Known, formatBytes(stats.ReadyBytes))
	add("Dead letters held back", stats.HeldDeadLetters.Or(0) > 0, formatCount(stats.HeldDeadLetters))
	if p.AppliedPolicy != nil {
		add("Policy", true, p.AppliedPolicy.Name)
	}
	if p.AppliedOperatorPolicy != nil {
		add("Operator policy", true, p.AppliedOperatorPolicy.Name)
	}
	add("Message TTL", s.MessageTTL.Known, display.Duration(topology.Millis(s.MessageTTL.Value)))
	add("Expires when unused for", s.Expires.Known, display.Duration(topology.Millis(s.Expires.Value)))
	add("Length limit", s.MaxLength.Known, formatCount(s.MaxLength))
	add("Size limit", s.MaxLengthBytes.Known, formatBytes(s.MaxLengthBytes))
	add("When full", s.MaxLength.Known || s.MaxLengthBytes.Known, cmp.Or(s.Overflow, "drop-head"))
	add("Delivery limit", s.DeliveryLimit.Known, formatCount(s.DeliveryLimit))
	add("Dead-letter strategy", s.DeadLetterStrategy != "", s.DeadLetterStrategy)
	add("Single active consumer", s.SingleActiveConsumer, "yes")
	var bindings []string
	for _, b := range p.Bindings {
		if b.RoutingKey != "" {
			b.Source += " (" + b.RoutingKey + ")"
		}
		bindings = append(bindings, b.Source)
	}
	add("Bound to", len(bindings) > 0, display.SomeOf(bindings, maxBindingsShown))
	var mayLose []string
	for _, cause := range model.LossCauses {
		if p.Type != model.Stream && p.Contract.Intends(cause) {
			mayLose = append(mayLose, string(cause))
		}
	}
	add("Intended losses", len(mayLose) > 0, strings.Join(mayLose, ", "))
	add("Lost messages allowed", p.Limits().Lost.Or(0) > 0, formatCount(p.Limits().Lost)+" an hour")
	add("Dead letters allowed", p.Type != model.Stream && p.Contract.MaxDeadLetters.OfArrivals(),
		display.DeadLetterLimit(p.Contract.MaxDeadLetters))
	add("A breach fires after", true, display.Duration(p.Contract.For))
	ruleSettings := display.RuleSettings(p.Contract)
	add("Settings of single rules", ruleSettings != "", ruleSettings)
	add("Notifications", p.Contract.NotifyOff, "none, because of "+display.NotifyOff)
	add("Rules turned off", p.Contract.Disable != 0, display.SomeOf(p.Contract.Disable.Names(), model.RuleCount))
	add("Why there is no tap", p.NoTapReason != "", p.NoTapReason)
	return all
}
