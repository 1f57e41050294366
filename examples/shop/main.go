// Shop runs the sample shop against a RabbitMQ of your choice. It declares its own
// queues, so give it its own vhost. thumper.yml in this directory is a config that watches it.
//
//	go run ./shop -amqp amqp://guest:guest@127.0.0.1:5672/ -misbehave
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/thumper/thumper/examples/shop/app"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run() error {
	config := app.Config{Log: slog.Default()}
	urls := flag.String("amqp", "",
		"AMQP `URLs` of the cluster's nodes, separated by commas (default $SHOP_AMQP_URLS, else amqp://127.0.0.1:5672/)")
	listen := flag.String("listen", "127.0.0.1:9743", "`address` for /metrics")
	misbehave := flag.Bool("misbehave", false, "inject one fault after another for three minutes")
	flag.StringVar(&config.Dir, "data", "", "`directory` for the database (default a temporary one)")
	flag.DurationVar(&config.OrderEvery, "order-every", 200*time.Millisecond, "time between orders")
	flag.Parse()
	for url := range strings.SplitSeq(cmp.Or(*urls, os.Getenv("SHOP_AMQP_URLS"), "amqp://127.0.0.1:5672/"), ",") {
		config.URLs = append(config.URLs, strings.TrimSpace(url))
	}

	if config.Dir == "" {
		dir, err := os.MkdirTemp("", "shop")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		config.Dir = dir
	}
	shop, err := app.Open(config)
	if err != nil {
		return err
	}
	defer func() { _ = shop.Close() }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *listen)
	if err != nil {
		return err
	}
	slog.Info("the shop is running", "metrics", "http://"+listener.Addr().String()+"/metrics")
	if *misbehave {
		go shop.Misbehave(ctx, func(line string) { slog.Info(line) })
	}
	return shop.Serve(ctx, listener)
}
