// Package rules judges a cluster. Each rule is a function in a file of its own name. It reads the window, writes
// nothing, and returns healthy, unknown or a breach. list.go lists the rules, engine.go runs them, and verdict.go
// has what they share. Nothing here does I/O or reads a clock.
package rules

import (
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// rule judges one thing of type T. To add a rule, add one line to the list for its type.
type rule[T any] struct {
	name  model.Rule
	judge func(T) verdict
	// lookback is how far back it looks. Until its input has been valid for that long, healthy only means "so far".
	lookback time.Duration
}

// current is the lookback of a rule that needs no history, or whose clock survives every break.
const current = 0

var queueRules = []rule[*window.Queue]{
	{model.Backlog, backlog, current},
	{model.Unacked, unacked, current},
	{model.Wait, wait, current},
	{model.NoConsumers, noConsumers, current},
	{model.Stalled, stalled, current},
	{model.FallingBehind, fallingBehind, growthSpan},
	{model.StreamLag, streamLag, current},
	{model.DeadLetters, deadLetters, window.Recent},
	{model.MessagesLost, messagesLost, current},
	{model.RedeliveryLoop, redeliveryLoop, loopSpan},
	{model.RetryStorm, retryStorm, loopSpan},
	{model.QueueFull, queueFull, current},
	{model.BindingLost, bindingLost, current},
	{model.QueueDown, queueDown, current},
	{model.LinkDown, queueLinkDown, current},
	{model.SilentPublisher, silentPublisher, current},
	{model.Unroutable, queueUnroutable, current},
	{model.ConsumerErrors, consumerErrors, window.Recent},
	{model.Retries, retries, window.Recent},
	{model.EarlyAck, earlyAck, current},
}

var missingQueueRules = []rule[window.MissingQueue]{{model.QueueMissing, queueMissing, current}}

var deletedQueueRules = []rule[*window.Queue]{{model.MessagesLost, deletedQueueLost, current}}

// pathRules are for a group with a dead-letter path that has worked before.
var pathRules = []rule[*window.Group]{{model.NoDeadLetterPath, brokenPath, current}}

var nodeRules = []rule[*window.Node]{
	{model.MemoryAlarm, memoryAlarm, current},
	{model.DiskAlarm, diskAlarm, current},
	{model.Headroom, headroom, (window.TrendMinutes + 1) * time.Minute},
	{model.NodeDown, nodeDown, current},
}

var vhostRules = []rule[*window.Vhost]{
	{model.Blind, vhostBlind, current},
	{model.Unroutable, vhostUnroutable, window.Recent},
	{model.LinkDown, vhostLinkDown, current},
}

var clusterRules = []rule[*window.Window]{
	{model.Blind, clusterBlind, current},
	{model.Blind, unjudgedLimits, maxUnjudged},
	{model.Partition, partition, current},
	{model.BlockedConnections, blockedConnections, current},
	{model.ConnectionChurn, connectionChurn, window.ConnectionBuckets * window.BucketWidth},
}

var restartRules = []rule[*window.Window]{{model.Restarted, restarted, current}}

var appRules = []rule[*window.App]{
	{model.Blind, appBlind, current},
	{model.ConfirmLatency, confirmLatency, window.Recent},
	{model.PublishFailures, publishFailures, window.Recent},
	{model.Unroutable, appUnroutable, window.Recent},
}

var (
	// A sweep runs all rules. A probe, a tap and the alarms source run only these.
	probeRules = model.Rules(model.Backlog, model.DeadLetters)
	tapRules   = model.Rules(model.DeadLetters)
	alarmRules = model.Rules(model.MemoryAlarm, model.DiskAlarm)
	// limitRules judge a limit of the contract. It is a gap in coverage if one of them stays unknown.
	limitRules = sweepRules &^ model.ClientRules &^ model.Rules(model.LinkDown, model.BindingLost, model.QueueMissing)
	workRules  = window.WorkRules
	// topologyRules depend on bindings and policies.
	topologyRules = model.Rules(model.DeadLetters, model.RetryStorm, model.QueueFull, model.Unroutable)
)
