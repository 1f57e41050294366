package cases

import (
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func wantOfPlatform(rules ...model.Rule) Want {
	return Want{Rules: model.Rules(rules...), Platform: true}
}

// evaluate runs Erlang on the node.
func evaluate(expression string) func(*Env) {
	return func(e *Env) { rig.Must(e.broker.Ctl("eval", expression))(e) }
}

// BrokerWide are cases that each need a broker of their own.
var BrokerWide = []Case{
	{
		Name: "memory-alarm", Want: wantOfPlatform(model.MemoryAlarm),
		Start: evaluate("vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000})."),
	},
	{
		Name: "disk-alarm", Want: wantOfPlatform(model.DiskAlarm),
		Start: evaluate(`rabbit_disk_monitor:set_disk_free_limit("1000000GB").`),
	},
	{
		Name: "one-of-two-nodes-is-killed", TwoNodes: true, Want: wantOfPlatform(model.NodeDown),
		Start: func(e *Env) { e.nodes[1].Kill() },
	},
	{
		Name: "broker-freezes", Want: wantOfPlatform(model.Blind, model.NodeDown),
		Start: func(e *Env) { rig.Check(e, syscall.Kill(rig.Must(e.broker.Pid())(e), syscall.SIGSTOP)) },
	},
	{
		Name: "restart-drops-transient-messages", Tier: model.StandardTier, Keys: "holds_messages: true",
		Want: wantLoss(model.LostByRestart),
		Start: func(e *Env) {
			rig.Check(e, publishMany(e.channel(), work, amqp.Publishing{}, 200))
			e.sleep(20 * time.Second)
			e.broker.Stop()
			rig.Check(e, e.broker.Launch())
		},
	},
}
