package hooks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
)

var errDeclined = errors.New("card declined")

func charge(d amqp.Delivery) error {
	if len(d.Body) == 0 {
		return errDeclined
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A consumer changes two lines. Set AMQP_URL to run it.
func Example() {
	conn, err := amqp.Dial(os.Getenv("AMQP_URL"))
	check(err)

	ch, err := hooks.New(prometheus.DefaultRegisterer).Channel(conn) // was conn.Channel()
	check(err)
	check(ch.Qos(20, 0, false))
	deliveries, err := ch.Consume("orders", "", false, false, false, false, nil)
	check(err)

	for d := range deliveries {
		d := d
		if err := ch.Handle(&d, charge); err != nil { // was charge(d)
			check(d.Reject(false))
			continue
		}
		check(d.Ack(false))
	}
}

// A publisher changes one line. Set AMQP_URL to run it.
func ExampleHooks_Channel() {
	conn, err := amqp.Dial(os.Getenv("AMQP_URL"))
	check(err)

	ch, err := hooks.New(prometheus.DefaultRegisterer).Channel(conn) // was conn.Channel()
	check(err)
	check(ch.Confirm(false))

	confirm, err := ch.PublishWithDeferredConfirmWithContext(context.Background(), "", "orders", true, false,
		amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("order 17")})
	check(err)
	fmt.Println("confirmed:", confirm.Wait())
}

// A loop with no handler function adds one line. Set AMQP_URL to run it.
func ExampleChannel_Track() {
	conn, err := amqp.Dial(os.Getenv("AMQP_URL"))
	check(err)
	ch, err := hooks.New(prometheus.DefaultRegisterer).Channel(conn)
	check(err)
	deliveries, err := ch.Consume("orders", "", false, false, false, false, nil)
	check(err)

	for d := range deliveries {
		d := d
		ch.Track(&d)
		fmt.Println(d.MessageId)
		check(d.Ack(false))
	}
}

// Error classes say why a handler fails: thumper_client_errors_total{class="declined"}.
func ExampleWithErrorClass() {
	hooks.New(prometheus.DefaultRegisterer, hooks.WithErrorClass(func(err error) string {
		if errors.Is(err, errDeclined) {
			return "declined"
		}
		return ""
	}))
}
