// Demo shows how Thumper detects real failures. It starts a temporary RabbitMQ, a shop
// that fails according to a script, and thumper serve, and prints the alerts.
//
// Alerts also go to Slack if SLACK_WEBHOOK_URL is set, or both SLACK_BOT_TOKEN and SLACK_CHANNEL.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/thumper/thumper/examples/demo/stack"
	"github.com/thumper/thumper/test/rig"
)

const defaultAddress = "127.0.0.1:9742"

func main() {
	listen := flag.String("listen", "",
		"`address` of Thumper's page (default "+defaultAddress+", or a free port if that is taken)")
	flag.Parse()
	if err := run(*listen); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx = untilParentExits(ctx)
	defer rig.Cleanup()

	listen, err := freeAddress(listen)
	if err != nil {
		return err
	}
	options := stack.Options{Listen: listen, Out: os.Stdout, Misbehave: true, Slack: slackFromEnvironment()}
	demo, err := stack.Start(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	err = demo.Wait(ctx)
	demo.Close()
	fmt.Println("\nStopped. The broker and its data have been removed.")
	return err
}

// freeAddress checks that the requested address is free. If none was requested, it picks one.
func freeAddress(requested string) (string, error) {
	candidates := []string{requested}
	if requested == "" {
		candidates = []string{defaultAddress, rig.Loopback(rig.FreePort())}
	}
	var err error
	for _, address := range candidates {
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}

func slackFromEnvironment() stack.Slack {
	slack := stack.Slack{
		Token: os.Getenv("SLACK_BOT_TOKEN"), Channel: os.Getenv("SLACK_CHANNEL"),
		WebhookURL: os.Getenv("SLACK_WEBHOOK_URL"), APIURL: os.Getenv("SLACK_API_URL"),
		AppToken: os.Getenv("SLACK_APP_TOKEN"), Operators: strings.Fields(os.Getenv("SLACK_OPERATORS")),
	}
	switch {
	case slack.WebhookURL != "" || slack.Token != "" && slack.Channel != "":
		fmt.Println("Alerts go to Slack as well as to this terminal.")
	case slack.Token != "":
		fmt.Println("SLACK_BOT_TOKEN is set, but SLACK_CHANNEL is not, so alerts go only to this terminal.")
	}
	return slack
}

// untilParentExits cancels the context when the parent process exits, because go run exits on
// SIGTERM without forwarding it.
func untilParentExits(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func(parent int) {
		defer cancel()
		for ctx.Err() == nil && os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
	}(os.Getppid())
	return ctx
}
