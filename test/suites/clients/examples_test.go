package clients

import (
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/test/rig"
)

var examples = []struct{ program, file, errorClass string }{
	{"python", "consumer.py", "JSONDecodeError"},
	{"node", "consumer.js", "SyntaxError"},
}

// startExample declares "orders" with a DLQ, and starts the example as its consumer.
func (f *fixture) startExample(program, file string) {
	f.Helper()
	ch := f.broker.Channel(f, f.vhost)
	rig.Must(ch.QueueDeclare("orders.dlq", true, false, false, false, nil))(f)
	rig.Must(ch.QueueDeclare("orders", true, false, false, false, amqp.Table{
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq",
	}))(f)
	f.startReplica(program, filepath.Join(rig.Root(), "examples", program, file))
	f.awaitQueue("orders", 0, 0)
}

// keepPublishing publishes to "orders" until the test ends.
func (f *fixture) keepPublishing(body string) {
	ch := f.broker.Channel(f, f.vhost)
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
	go func() {
		for ch.Publish("", "orders", false, false, message) == nil {
			time.Sleep(50 * time.Millisecond)
		}
	}()
}

func TestHealthyExampleOpensNothing(t *testing.T) {
	t.Parallel()
	for _, example := range examples {
		t.Run(example.program, func(t *testing.T) {
			f := newFixture(t)
			f.startExample(example.program, example.file)
			f.watch("orders", "")
			f.keepPublishing(`{"id": 1}`)
			f.awaitQueue("orders", 20, 0)
			f.expectQuiet()
		})
	}
}

func TestFailingExampleNotifiesTheOwner(t *testing.T) {
	t.Parallel()
	for _, example := range examples {
		t.Run(example.program, func(t *testing.T) {
			f := newFixture(t)
			f.startExample(example.program, example.file)
			// Without the rule dead-letters, only the example's metrics can cause the alert.
			f.watch("orders", "disable: [dead-letters]")
			f.keepPublishing("not JSON")
			f.awaitAlert("consumer-errors", "orders", example.errorClass)
		})
	}
}
