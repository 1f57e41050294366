// An application that publishes one message through the hooks, and lists its metrics.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/hooks"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	registry := prometheus.NewRegistry()
	ch := must(hooks.New(registry).Channel(must(amqp.Dial(os.Args[1]))))
	must(0, ch.PublishWithContext(context.Background(), "", "orders", false, false, amqp.Publishing{}))
	for _, family := range must(registry.Gather()) {
		fmt.Println(family.GetName())
	}
}
