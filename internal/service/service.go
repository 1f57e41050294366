// Package service is thumper serve: it wires the monitor, the notifier, the
// metrics and the page together, and starts and stops them in order.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/internal/web"
)

// Options are the command's flags, with the config loaded.
type Options struct {
	Config *config.Config
	// Path is the config's file; it is empty for --url.
	Path   string
	Listen string
	// WebConfig is exporter-toolkit's file for TLS and basic auth.
	WebConfig string
	StateDir  string
	Version   string
	Log       *slog.Logger
}

// Run serves until ctx ends.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	if err := toolkit.Validate(options.WebConfig); err != nil {
		return fmt.Errorf("%s: %w", options.WebConfig, err)
	}
	store, err := openStore(ctx, options)
	if err != nil {
		return err
	}
	defer store.Close()
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	m := monitor.New(options.Config)
	notifier, err := newNotifier(m, store, options.Log)
	if err != nil {
		return err
	}
	exporter := metrics.New(m, notifier.Status, options.Version)
	if err := m.Start(monitor.Options{Notifier: notifier, Log: options.Log, Reported: exporter.Changed}); err != nil {
		return err
	}

	// The notifier outlives the monitor, so that it saves each cluster's last state.
	notifying, stopNotifying := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var first, last sync.WaitGroup
	last.Go(func() { notifier.Run(notifying) })
	first.Go(func() { exporter.Run(ctx) })
	first.Go(func() {
		config.Watch(ctx, options.Path, options.Config, hangups, func(cfg *config.Config, err error) { m.Reload(options.Path, cfg, err) })
	})
	options.Log.Info("thumper started", "version", options.Version, "listen", listener.Addr().String())
	err = serve(ctx, listener, routes(m, notifier, exporter), options)

	stop()
	first.Wait()
	m.Stop()
	stopNotifying()
	last.Wait()
	options.Log.Info("thumper stopped")
	return err
}

func newNotifier(m *monitor.Monitor, store notify.Store, log *slog.Logger) (notifier *notify.Notifier, err error) {
	return notify.NewNotifier(notify.Options{
		Store: store, Log: log, Routing: m.Config().Routing, NewSender: receivers.New, Watching: m.Watching,
		Restore:  m.Restore,
		Describe: func(post notify.Post) string { return render.Text(m.Config().Routing.Links, post) },
		Lead:     func(ctx context.Context) { slack.Listen(ctx, m.Reloaded().Routing.Slack, notifier, log) },
	})
}

func routes(m *monitor.Monitor, notifier *notify.Notifier, exporter http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", exporter)
	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Thumper is running.") })
	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if !m.Ready() {
			http.Error(w, "Not every cluster has been tried yet.", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "Every cluster has been tried.")
	})
	mux.Handle("/", web.New(web.Options{Source: m, Desk: notifier}))
	return mux
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, options Options) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	// The toolkit's notes on what it listens on repeat ours.
	quiet := slog.New(slog.DiscardHandler)
	if options.WebConfig != "" {
		quiet = options.Log
	}
	err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &options.WebConfig}, quiet)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
