// Demo shows Thumper catching real failures: it starts a throwaway RabbitMQ, a shop
// that misbehaves on a script, and thumper serve, and prints the alerts.
//
// They go to Slack too with SLACK_WEBHOOK_URL, or with SLACK_BOT_TOKEN and SLACK_CHANNEL.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/thumper/thumper/examples/demo/stack"
	"github.com/thumper/thumper/test/rig"
)

const usualAddress = "127.0.0.1:9742"

func main() {
	listen := flag.String("listen", "", "`address` of Thumper's page (default "+usualAddress+", or a free port if that is taken)")
	flag.Parse()
	if err := run(*listen); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx = whileParentLives(ctx)
	defer rig.Cleanup()

	listen, err := freeAddress(listen)
	if err != nil {
		return err
	}
	demo, err := stack.Start(ctx, stack.Options{Listen: listen, Out: os.Stdout, Misbehave: true, Slack: slackFromEnvironment()})
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	err = demo.Wait(ctx)
	demo.Close()
	fmt.Println("\nStopped. The broker and its data are gone.")
	return err
}

// freeAddress checks the address asked for, or else picks one.
func freeAddress(asked string) (string, error) {
	candidates := []string{asked}
	if asked == "" {
		candidates = []string{usualAddress, rig.Loopback(rig.FreePort())}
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
	}
	switch {
	case slack.WebhookURL != "" || slack.Token != "" && slack.Channel != "":
		fmt.Println("Alerts go to Slack as well as to this terminal.")
	case slack.Token != "":
		fmt.Println("SLACK_BOT_TOKEN is set, but SLACK_CHANNEL is not, so alerts stay in this terminal.")
	}
	return slack
}

// whileParentLives ends the context with the parent process, because go run dies
// of SIGTERM without passing it on.
func whileParentLives(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func(parent int) {
		defer cancel()
		for ctx.Err() == nil && os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
	}(os.Getppid())
	return ctx
}
