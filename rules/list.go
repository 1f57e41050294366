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
}

var queueRules = []rule[*window.Queue]{
	{model.Backlog, backlog},
	{model.Unacked, unacked},
	{model.Wait, wait},
	{model.NoConsumers, noConsumers},
	{model.Stalled, stalled},
	{model.FallingBehind, fallingBehind},
	{model.DeadLetters, deadLetters},
	{model.RedeliveryLoop, redeliveryLoop},
	{model.RetryStorm, retryStorm},
	{model.QueueFull, queueFull},
	{model.BindingLost, bindingLost},
	{model.QueueDown, queueDown},
	{model.LinkDown, queueLinkDown},
	{model.SilentPublisher, silentPublisher},
	{model.Unroutable, queueUnroutable},
	{model.ConsumerErrors, consumerErrors},
	{model.Retries, retries},
	{model.EarlyAck, earlyAck},
}

var missingQueueRules = []rule[window.MissingQueue]{{model.QueueMissing, queueMissing}}

// pathRules are for a group with a dead-letter path that has worked before.
var pathRules = []rule[*window.Group]{{model.NoDeadLetterPath, brokenPath}}

var nodeRules = []rule[*window.Node]{
	{model.MemoryAlarm, memoryAlarm},
	{model.DiskAlarm, diskAlarm},
	{model.Headroom, headroom},
	{model.NodeDown, nodeDown},
}

var vhostRules = []rule[*window.Vhost]{
	{model.Blind, vhostBlind},
	{model.Unroutable, vhostUnroutable},
	{model.LinkDown, vhostLinkDown},
}

var clusterRules = []rule[*window.Window]{
	{model.Blind, clusterBlind},
	{model.Partition, partition},
	{model.BlockedConnections, blockedConnections},
	{model.ConnectionChurn, connectionChurn},
}

var appRules = []rule[*window.App]{
	{model.Blind, appBlind},
	{model.ConfirmLatency, confirmLatency},
	{model.PublishFailures, publishFailures},
	{model.Unroutable, appUnroutable},
}

// Lookback lists the rules that count over a period, and whose counts are lost in a restart.
// Until a new process has watched for that long, a healthy verdict only means "none so far".
var Lookback = map[model.Rule]time.Duration{
	model.Unroutable: window.Recent, model.PublishFailures: window.Recent,
	model.ConfirmLatency: window.Recent, model.ConsumerErrors: window.Recent, model.Retries: window.Recent,
	model.ConnectionChurn: window.ConnectionBuckets * window.BucketWidth,
	model.Headroom:        (window.TrendMinutes + 1) * time.Minute,
}

var (
	// A sweep runs all rules. A probe, a tap and the alarms source run only these.
	probeRules = model.Rules(model.Backlog, model.DeadLetters)
	tapRules   = model.Rules(model.DeadLetters)
	alarmRules = model.Rules(model.MemoryAlarm, model.DiskAlarm)
	// topologyRules depend on bindings and policies.
	topologyRules = model.Rules(model.DeadLetters, model.RetryStorm, model.QueueFull, model.Unroutable)
)
