package app_test

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/examples/shop/app"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func serve(t *testing.T, orderEvery time.Duration, urls ...string) *app.Shop {
	config := app.Config{URLs: urls, Dir: t.TempDir(), OrderEvery: orderEvery, Log: slog.New(slog.DiscardHandler)}
	shop := rig.Must(app.Open(config))(t)
	listener := rig.Must(net.Listen("tcp", rig.Loopback(0)))(t)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := shop.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		cancel()
		running.Wait()
		rig.Check(t, shop.Close())
	})
	return shop
}

func address(host, vhost string) string { return "amqp://guest:guest@" + host + "/" + vhost }

func awaitCharge(t *testing.T, shop *app.Shop, order uint64) uint64 {
	t.Helper()
	rig.Eventually(t, "the order is charged", func() bool { return rig.Must(shop.Charged(order))(t) > 0 })
	return rig.Must(shop.Charged(order))(t)
}

func TestEveryOrderIsChargedOnceThroughAFailover(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	vhost, first := broker.Vhost(t), rig.NewProxy(t, broker.AMQPAddress)
	shop := serve(t, 50*time.Millisecond, address(first.Address, vhost), address(broker.AMQPAddress, vhost))

	price := awaitCharge(t, shop, 5)
	first.Refuse(true)
	awaitCharge(t, shop, 45)
	for order := uint64(1); order <= 45; order++ {
		if got := awaitCharge(t, shop, order); got != price {
			t.Errorf("order %d was charged %d, want %d", order, got, price)
		}
	}
}

func TestDuplicateMessageIsChargedOnce(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	vhost := broker.Vhost(t)
	shop := serve(t, time.Hour, address(broker.AMQPAddress, vhost))
	<-shop.Ready()

	ch := broker.Channel(t, vhost)
	for _, number := range []string{"1", "1", "2"} {
		msg := amqp.Publishing{MessageId: number, Body: []byte(`{"cents":500,"number":` + number + "}")}
		rig.Check(t, ch.Publish("payments", "charge", false, false, msg))
	}
	awaitCharge(t, shop, 2)
	if got := awaitCharge(t, shop, 1); got != 500 {
		t.Errorf("charged %d, want 500", got)
	}
}

func TestFailedMessagesReachEachTopologysDLQ(t *testing.T) {
	t.Parallel()
	broker := rig.SharedBroker(t)
	vhost := broker.Vhost(t)
	shop := serve(t, 500*time.Millisecond, address(broker.AMQPAddress, vhost))
	shop.Break(app.CardProcessorDown, app.ReceiptPrinterDown, app.BankDown, app.CarrierDown)
	<-shop.Ready()

	ch := broker.Channel(t, vhost)
	dlqs := []string{"payments.charge.dlq", "payments.receipts.dlq", "payments.refunds.dlq", "shipping.labels.failed"}
	for _, queue := range dlqs {
		rig.Eventually(t, queue+" holds a message", func() bool {
			return rig.Must(ch.QueueDeclarePassive(queue, true, false, false, false, nil))(t).Messages > 0
		})
	}
}

func TestBadURLKeepsItsPasswordOutOfTheError(t *testing.T) {
	_, err := app.Open(app.Config{URLs: []string{"amqp://shop:hunter2@host:port/"}})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error without the password", err)
	}
}
