// Package stack starts and stops the demo: a temporary RabbitMQ, the
// sample shop and thumper serve, all on loopback. The demo command and the
// end-to-end tests both start it. Call rig.Cleanup before the process ends.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/thumper/thumper/examples/shop/app"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/test/rig"
)

// Options configure the demo. The zero value gives a healthy shop, no output and a free port.
type Options struct {
	// Listen is the address of Thumper's page.
	Listen string
	// Out receives the progress messages and the alerts.
	Out io.Writer
	// Misbehave runs the shop's script. Without it, use Stack.Shop to inject faults.
	Misbehave bool
	Slack     Slack

	// Broker and Vhost are used in place of a new broker and "/".
	Broker *rig.Broker
	Vhost  string
	// SpecialNames adds SpecialNameQueues, each holding a message that nobody consumes.
	SpecialNames bool
}

// Stack is a running demo.
type Stack struct {
	// URL is Thumper's page, and ShopMetrics the shop's /metrics.
	URL, ShopMetrics string
	// Config is the path of Thumper's config. It needs the environment that Command sets.
	Config  string
	Broker  *rig.Broker
	Shop    *app.Shop
	Thumper *rig.Process
	API     *client.Client
	Logins

	options  Options
	binary   string
	dir      string
	terminal *terminal
	cleanups []func()
	failed   chan error
}

// Start returns once Thumper has polled the broker once. The context applies only to starting. Call Close to stop.
func Start(ctx context.Context, options Options) (*Stack, error) {
	options.Vhost = cmp.Or(options.Vhost, "/")
	options.Listen = cmp.Or(options.Listen, rig.Loopback(rig.FreePort()))
	s := &Stack{
		Logins:   newLogins(),
		options:  options,
		terminal: &terminal{out: cmp.Or(options.Out, io.Discard)},
		failed:   make(chan error, 2),
	}

	// The build comes first, so that it does not delay the first alert after the broker is up.
	steps := []func(context.Context) error{s.build, s.startBroker, s.addToolsUser, s.startShop, s.startThumper}
	for _, step := range steps {
		if err := cmp.Or(step(ctx), ctx.Err()); err != nil {
			s.Close()
			return nil, err
		}
	}

	s.terminal.printf("\nThumper's page   %s\nIts metrics      %[1]s/metrics\nRabbitMQ's UI    %s (guest, guest)",
		s.URL, s.Broker.URL)
	s.terminal.printf("\nTo act on dead letters and incidents, sign in on the page with a token:\n"+
		"For all owners   %s\nFor payments     %s", s.Token, s.PaymentsToken)
	s.terminal.printf("\nPress Ctrl-C to stop.")
	s.background(func(ctx context.Context) { s.terminal.showAlerts(ctx, s.API) })
	if options.Misbehave {
		s.background(func(ctx context.Context) { s.Shop.Misbehave(ctx, s.terminal.printStep) })
	}
	return s, nil
}

// Wait returns when the context ends, or with an error if the shop or Thumper stops first.
func (s *Stack) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return fmt.Errorf("the shop stopped: %w", err)
	case <-s.Thumper.Done():
		return fmt.Errorf("thumper stopped with exit code %d:\n%s", s.Thumper.ExitCode(), s.Thumper.Output())
	}
}

// Close stops everything in reverse order, and removes its files.
func (s *Stack) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}

// Command prepares a thumper command, such as "check", with the demo's config.
func (s *Stack) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, append(args, "--config", s.Config)...)
	cmd.Env = slices.Concat(os.Environ(), s.options.Slack.environment(), s.loginVariables(), []string{
		"RABBITMQ_URL=" + s.Broker.URL, "RABBITMQ_AMQP=" + s.Broker.AMQP, "RABBITMQ_VHOST=" + s.options.Vhost,
		"RABBITMQ_USERNAME=guest", "RABBITMQ_PASSWORD=guest", "SHOP_METRICS=" + s.ShopMetrics,
	})
	return cmd
}

// background runs work until Close, which waits for it.
func (s *Stack) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	s.cleanups = append(s.cleanups, running.Wait, cancel)
}

func (s *Stack) build(context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "thumper-demo-"); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = os.RemoveAll(s.dir) })
	s.terminal.printf("Building thumper ...")
	s.binary, err = rig.BuildThumper()
	return err
}

func (s *Stack) startBroker(ctx context.Context) (err error) {
	s.Broker = s.options.Broker
	if s.Broker == nil {
		s.terminal.printf("Starting a temporary RabbitMQ ...")
		if s.Broker, err = rig.StartBroker(ctx, rig.BrokerOptions{}); err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, s.Broker.Close)
	}
	s.terminal.printf("RabbitMQ %s is up.", s.Broker.Version)
	if s.options.SpecialNames {
		return addSpecialNameQueues(s.Broker, s.options.Vhost)
	}
	return nil
}

func (s *Stack) startShop(ctx context.Context) (err error) {
	s.Shop, err = app.Open(app.Config{
		URLs:       []string{"amqp://guest:guest@" + s.Broker.AMQPAddress + "/" + url.PathEscape(s.options.Vhost)},
		Dir:        s.dir,
		OrderEvery: 200 * time.Millisecond,
		Log:        slog.New(slog.NewTextHandler(s.terminal, nil)),
	})
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = s.Shop.Close() })
	listener, err := net.Listen("tcp", rig.Loopback(0))
	if err != nil {
		return err
	}
	s.ShopMetrics = "http://" + listener.Addr().String() + "/metrics"
	s.background(func(ctx context.Context) { s.failed <- s.Shop.Serve(ctx, listener) })

	select {
	case <-s.Shop.Ready():
		return nil
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rig.Timeout):
		return errors.New("the shop could not declare its queues")
	}
}

func (s *Stack) startThumper(ctx context.Context) (err error) {
	s.URL, s.Config = pageURL(s.options.Listen), filepath.Join(s.dir, "thumper.yml")
	if err := writeConfig(s.Config, s.URL, s.options.Slack); err != nil {
		return err
	}
	serve := s.Command("serve", "--listen", s.options.Listen, "--state", filepath.Join(s.dir, "state"))
	if s.Thumper, err = rig.Start(serve); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.Thumper.Stop)
	s.API = client.New(s.URL, "")
	return s.Thumper.Await(ctx, func() error {
		status, err := s.API.Status(ctx, "")
		if err == nil && (len(status.Clusters) == 0 || !status.Clusters[0].Up) {
			err = errors.New("it has not polled the broker yet")
		}
		return err
	})
}

// pageURL converts a listen address to a URL for a browser on this machine.
func pageURL(listen string) string {
	host, port, err := net.SplitHostPort(listen)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return "http://127.0.0.1:" + port
	}
	return "http://" + listen
}
