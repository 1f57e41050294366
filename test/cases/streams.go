package cases

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	streamamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

const (
	never = time.Hour
	// streamInterval is the time between two publishes to a stream.
	streamInterval = 300 * time.Millisecond
	// slowWork is the time for a message of a consumer that advances, but whose lag grows.
	slowWork = streamInterval * 11 / 10
	// clientsLag allows for the list of clients, which is read with the topology, and so less often on a busy machine.
	clientsLag = 8 * statisticsLag
)

func declareStream(e *Env) { e.declare(work, amqp.Table{"x-queue-type": "stream"}) }

// fillStream waits for each confirm, so that each message is a chunk of its own and takes one credit.
func (e *Env) fillStream(n int) {
	ch := e.channel()
	rig.Check(e, ch.Confirm(false))
	for range n {
		rig.Must(ch.PublishWithDeferredConfirm("", work, false, false, persistent))(e).Wait()
	}
}

func fromFirst() *stream.ConsumerOptions {
	return stream.NewConsumerOptions().SetOffset(stream.OffsetSpecification{}.First())
}

// streamConsume reads with the stream protocol. The client gives credit only as fast as the handler works.
func (e *Env) streamConsume(workTime time.Duration, options *stream.ConsumerOptions) {
	handle := func(stream.ConsumerContext, *streamamqp.Message) { e.sleep(workTime) }
	rig.Must(e.streamClient().NewConsumer(work, handle, options))(e)
}

// busyStream has a consumer with that time for each message, and a publisher.
func busyStream(workTime time.Duration) func(*Env) {
	return func(e *Env) {
		e.fillStream(50)
		e.streamConsume(workTime, fromFirst())
		e.every(streamInterval, e.streamPublisher())
	}
}

var streamStalled = Want{
	Rules: model.Rules(model.StreamLag), Within: criticalDue, Cause: "asks for no more messages",
}

// StreamAcrossRestarts must alert once, although Thumper is killed again and again.
var StreamAcrossRestarts = []Case{{
	Name: "stream-hung-restarts", Declare: declareStream, Start: busyStream(never),
	Want: Want{Rules: model.Rules(model.StreamLag), Within: criticalDue, WithinFixed: RestartPeriod},
}}

// Streams need a broker with AllProtocols.
var Streams = []Case{
	{Name: "stream-hung", Declare: declareStream, Start: busyStream(never), Want: streamStalled},
	{
		Name: "stream-hung-idle", Declare: declareStream, Want: streamStalled,
		Start: func(e *Env) {
			e.fillStream(50)
			e.streamConsume(never, fromFirst())
			e.streamConsume(0, fromFirst())
		},
	},
	{
		Name: "stream-hung-truncated", Start: busyStream(never), Want: streamStalled,
		Declare: func(e *Env) {
			e.declare(work, amqp.Table{
				"x-queue-type": "stream", "x-max-length-bytes": 5000, "x-stream-max-segment-size-bytes": 1000,
			})
		},
	},
	{
		Name: "stream-hung-amqp", Declare: declareStream,
		// Until the list of clients comes, the gap is reported.
		Want: Want{
			Rules: streamStalled.Rules, Within: criticalDue, WithinFixed: clientsLag, Cause: streamStalled.Cause,
			MayBeBlind: true,
		},
		Start: func(e *Env) {
			e.consume(10, hold)
			e.publishEvery(work, streamInterval)
		},
	},
	{
		Name: "stream-over-max-lag", MaxLag: 10, Declare: declareStream, Start: busyStream(slowWork),
		Want: Want{Rules: model.Rules(model.StreamLag), Within: criticalDue, Cause: "slower than the publishers"},
	},
	{
		Name: "stream-max-lag-amqp", MaxLag: 10, Declare: declareStream, Start: healthyTraffic,
		Want: Want{Blind: "only for consumers that use the stream protocol", OwnerBlind: true},
	},
	{Name: "stream-up-to-date", MaxLag: 100, Declare: declareStream, Start: busyStream(0)},
	{Name: "stream-slow", Declare: declareStream, Start: busyStream(slowWork)},
	{Name: "stream-no-consumer", Declare: declareStream, Start: func(e *Env) { e.publishEvery(work, streamInterval) }},
	{Name: "stream-amqp", Declare: declareStream, Start: healthyTraffic},
	{
		Name: "stream-amqp-acks-in-batches", Declare: declareStream,
		Start: func(e *Env) {
			e.consume(100, hold)
			e.fillStream(20)
		},
	},
	{
		Name: "stream-replay", Declare: declareStream,
		Start: func(e *Env) {
			e.fillStream(300)
			e.streamConsume(time.Second, fromFirst())
		},
	},
	{
		Name: "stream-single-active", MaxLag: 100, Declare: declareStream,
		Start: func(e *Env) {
			e.fillStream(150)
			first := func(string, bool) stream.OffsetSpecification { return stream.OffsetSpecification{}.First() }
			for range 2 {
				options := fromFirst().SetConsumerName("app")
				if e.broker.Version.AtLeast(3, 11) {
					options.SetSingleActiveConsumer(stream.NewSingleActiveConsumer(first))
				}
				e.streamConsume(0, options)
			}
		},
	},
}

// StreamsWithStatistics need the management API's list of stream consumers.
var StreamsWithStatistics = []Case{
	{Name: "stream-very-slow", Declare: declareStream, Start: busyStream(10 * streamInterval)},
	{Name: "stream-filter", MaxLag: 10, Declare: declareStream, Start: filterMatchesOnce},
	{
		Name: "stream-lag-unread", Declare: declareStream, Start: busyStream(0), Fails: listing("stream/"),
		Want: Want{Blind: "their lag cannot be read", OwnerBlind: true, WithinFixed: clientsLag},
	},
}

// filterMatchesOnce has a consumer whose offset stays at the only message that it wants.
func filterMatchesOnce(e *Env) {
	options := fromFirst()
	if e.broker.Version.AtLeast(3, 13) {
		options.SetFilter(stream.NewConsumerFilter([]string{"rare"}, false, func(*streamamqp.Message) bool { return true }))
	}
	e.fillStream(5)
	match := amqp.Publishing{Headers: amqp.Table{"x-stream-filter-value": "rare"}}
	rig.Check(e, e.channel().Publish("", work, false, false, match))
	e.streamConsume(0, options)
	e.publishEvery(work, streamInterval)
}
