package slack

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// Action IDs, which must never change. Those of an alert end with rowSeparator and a number, to be unique.
const (
	dlqActionPrefix = "dlq-"
	whyAction       = dlqActionPrefix + "why"
	replayAction    = dlqActionPrefix + "replay"
	confirmAction   = dlqActionPrefix + "confirm"
	cancelAction    = dlqActionPrefix + "cancel"
	stopAction      = dlqActionPrefix + "stop"
	rowSeparator    = ":"
)

const (
	// A post about more queues than maxDLQRows has no buttons for them.
	maxDLQRows = 5
	// maxAllButtonsSize limits these and the other buttons together.
	maxAllButtonsSize = 7000
	maxLabelNameBytes = 60
	buttonAdvice      = "Press Why? to see why they failed, fix that, then press Replay… to send them back."
)

// dlqTarget is what Why? and Replay… act on.
type dlqTarget struct {
	render.DLQ
	// channel is where the button was posted, as the config named it.
	channel string
}

func (t dlqTarget) pack() string {
	parts := []string{t.channel, t.Owner, t.Cluster, t.Vhost, t.Name}
	for i, part := range parts {
		parts[i] = url.QueryEscape(part)
	}
	return compress(strings.Join(parts, " "))
}

// unpackDLQ refuses an empty part. An empty owner would stand for all owners.
func unpackDLQ(value string) (_ dlqTarget, ok bool) {
	parts := strings.Fields(decompress(value))
	if len(parts) != 5 {
		return dlqTarget{}, false
	}
	for i := range parts {
		var err error
		if parts[i], err = url.QueryUnescape(parts[i]); err != nil {
			return dlqTarget{}, false
		}
	}
	id := model.QueueID{Vhost: parts[3], Name: parts[4]}
	return dlqTarget{channel: parts[0], DLQ: render.DLQ{Owner: parts[1], Cluster: parts[2], QueueID: id}}, true
}

func canActOn(f model.TrackedFinding) bool { return f.Actions && f.Ended.IsZero() && f.Owner != "" }

// dlqsOf returns the dead-letter queues that the post asks its reader to act on, or none if they are too many.
func dlqsOf(post notify.Post) (queues []render.DLQ) {
	switch render.MessageKind(post) {
	case notify.LeftOpen, notify.Acknowledged, notify.Silenced, notify.Resolved:
		return nil
	case notify.RuleAdded, notify.Worsened:
		if post.Kind != notify.Refreshed && !post.Rules.Has(model.DeadLetters) {
			return nil
		}
	}
	for i := range post.Incidents {
		in := &post.Incidents[i]
		othersCause := i == 0 && post.For != ""
		if othersCause || !in.Open() || in.Subject.Drill() {
			continue
		}
		for _, f := range in.Findings {
			q := render.DLQ{Owner: f.Owner, Cluster: in.Subject.Cluster, QueueID: f.QueueID()}
			if canActOn(f) && !slices.Contains(queues, q) {
				queues = append(queues, q)
			}
		}
		if len(queues) > maxDLQRows {
			return nil
		}
	}
	return queues
}

// dlqBlocks returns a row of buttons for each of the post's dead-letter queues, or none if they need over maxSize.
func dlqBlocks(post notify.Post, channel string, maxSize int) (blocks []slackapi.Block, size int) {
	queues := dlqsOf(post)
	for i, q := range queues {
		value, name, row := dlqTarget{q, channel}.pack(), "", rowSeparator+strconv.Itoa(i)
		if len(queues) > 1 || len(post.Incidents) > 1 {
			name = " " + dlqLabel(q, queues)
		}
		size += render.SpanSize + 2*(render.BlockSize+render.TextSize(name+value))
		if len(value) > maxValueBytes || size > maxSize {
			return nil, 0
		}
		blocks = append(blocks, slackapi.NewActionBlock("",
			button(whyAction+row, "Why?"+name, value), button(replayAction+row, "Replay…"+name, value)))
	}
	return blocks, size
}

// dlqLabel names a queue, with what tells it from others of the same name.
func dlqLabel(q render.DLQ, all []render.DLQ) string {
	var cluster, vhost, owner string
	for _, other := range all {
		switch {
		case other.Name != q.Name:
		case other.Cluster != q.Cluster:
			cluster = q.Cluster + ": "
		case other.Vhost != q.Vhost:
			vhost = q.Vhost + ": "
		case other.Owner != q.Owner:
			owner = q.Owner + ": "
		}
	}
	return display.Clip(display.Printable(cluster+vhost+owner+q.Name), maxLabelNameBytes)
}

// withButtonAdvice returns a copy of the post in which the next step for dead letters names the buttons.
func withButtonAdvice(post notify.Post) notify.Post {
	post.Incidents = slices.Clone(post.Incidents)
	for i := range post.Incidents {
		in := &post.Incidents[i]
		if !slices.ContainsFunc(in.Findings, canActOn) {
			continue
		}
		in.Findings = slices.Clone(in.Findings)
		for n := range in.Findings {
			if f := &in.Findings[n]; canActOn(*f) {
				f.Fix = strings.Replace(f.Fix, display.DeadLettersAdvice, buttonAdvice, 1)
			}
		}
	}
	return post
}
