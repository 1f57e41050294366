package rules

import (
	"fmt"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/window"
)

// streamLag reports a stream's consumer that is behind and does not advance, or is more than max_lag behind.
// The stream's length proves nothing: it keeps the messages that were read.
func streamLag(q *window.Queue) verdict {
	if q.Type != model.Stream {
		return healthy
	}
	return stalledStreamConsumer(q).and(lagOverLimit(q))
}

func lagOverLimit(q *window.Queue) verdict {
	limit, lag := q.Limits().Lag, q.Stats.Lag
	switch {
	case !limit.Known, q.Contract.OnDemand && q.Stats.Consumers.Is(0):
		return healthy
	case lag.Value <= limit.Value:
		return healthyIf(lag.Known)
	}
	f := countFinding(q, model.StreamLag, lag.Value, limit.Value)
	f.Part = "max_lag"
	f.Summary = fmt.Sprintf("a consumer is %s behind, over the limit of %s", messages(lag.Value), number(limit.Value))
	f.Cause = "A consumer is slower than the publishers, has stopped, or reads the stream again from an early offset."
	f.Fix = "Find the consumer with the highest lag, and look at its logs. " +
		"It loses messages if retention deletes them before it gets there."
	f.Command = listStreamConsumers(q)
	return breach(f)
}

func stalledStreamConsumer(q *window.Queue) verdict {
	switch consumers := q.Stats.Consumers; {
	case q.Contract.MaxProcessing == 0:
		return healthy
	case consumers.Is(0) && !q.Stats.Lag.Known:
		return healthyIf(len(q.BlockedChannels(q.Contract.MaxProcessing)) == 0 && !q.HungChannelMayReturn())
	case !consumers.Known:
		return unknown
	}
	v := stalledOffset(q)
	if len(v.breaches) > 0 { // both would be the same finding
		return v
	}
	return v.and(blockedChannel(q))
}

// stalledOffset judges the consumers that use the stream protocol.
func stalledOffset(q *window.Queue) verdict {
	limit, s, lag := q.Contract.MaxProcessing, q.Stream, q.Stats.Lag
	if !lag.Known {
		return healthyIf(s.For == 0 && q.Window.ChannelsCurrent() && !q.OtherProtocol())
	}
	overdue := s.For - limit - q.Window.Slack()
	if overdue <= 0 {
		return healthy
	}
	f := durationFinding(q, model.StreamLag, s.For, limit)
	f.Overdue, f.OwnClock, f.Command = overdue, true, listStreamConsumers(q)
	explainStreamStall(&f)
	if c := s.Stalled; c != nil {
		f.Summary = fmt.Sprintf("a consumer is %s behind, and has stayed at offset %d for %s; connection %s",
			messages(c.Lag), c.Offset, display.Duration(s.For), display.Connection(q.Window.Clients, c.Connection))
		f.Connection = c.Connection
	} else {
		f.Summary = fmt.Sprintf("a consumer is %s behind, with no sign of progress for %s; "+
			"it has stopped, is very slow, or has a filter that matches nothing", messages(lag.Value), display.Duration(s.For))
		f.Cause = "Most often, a handler hangs and asks for no more messages. " +
			"The Prometheus plugin reports only the highest lag of a stream, which is the same in these three cases."
		f.Fix = "List the consumers. One that has a filter and credits left is healthy. Otherwise take a thread dump, " +
			"then restart it. With the management statistics and rabbitmq_stream_management, Thumper can tell them apart."
	}
	return breach(f)
}

// blockedChannel judges the consumers that use AMQP 0-9-1. The broker reports no lag for them.
func blockedChannel(q *window.Queue) verdict {
	w, limit := q.Window, q.Contract.MaxProcessing
	blocked := q.BlockedChannels(limit + w.Slack())
	if len(blocked) == 0 {
		listed := len(q.Channels()) == 0 || w.ChannelsCurrent()
		mayBlock := q.ChannelMayBlock(limit+w.Slack()) || q.HungChannelMayReturn()
		return healthyIf(listed && !q.ChannelsUncounted() && !mayBlock)
	} else if !w.ChannelsCurrent() || blocked[0].Stale {
		return unknown
	}
	f := durationFinding(q, model.StreamLag, blocked[0].Holding, limit)
	f.Summary = fmt.Sprintf("a consumer has a full prefetch, and has acknowledged nothing for %s; %s",
		display.Duration(blocked[0].Holding), nameChannels(w, &f, blocked))
	f.Command = listChannels(blocked)
	explainStreamStall(&f)
	return breach(f)
}

func explainStreamStall(f *model.Finding) {
	f.Cause = "The consumer asks for no more messages: its handler hangs, or it gives no credit or acknowledgement."
	f.Fix = "Take a thread dump of the consumer, then restart it. If its work takes this long, raise max_processing."
}

func listStreamConsumers(q *window.Queue) string {
	return rabbitmqctl(q, "list_stream_consumers", "stream offset offset_lag credits properties")
}
