// Package service is thumper serve: it connects the monitor, the notifier,
// the metrics and the page, and starts and stops them in order.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/thumper/thumper/alerts/history"
	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/receivers"
	"github.com/thumper/thumper/alerts/receivers/slack"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/internal/metrics"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/internal/ui"
	"github.com/thumper/thumper/model"
)

// jobStopTimeout is how long a shutdown keeps the connections of dead-letter jobs open.
const jobStopTimeout = 5 * time.Second

// Run serves until ctx ends.
func Run(ctx context.Context, cfg *config.Config, flags config.Flags, version string, logOutput io.Writer) error {
	setGCPercent(false)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	log, err := newLogger(logOutput, flags)
	if err != nil {
		return err
	}
	if err := toolkit.Validate(flags.WebConfig); err != nil {
		return fmt.Errorf("--web-config or THUMPER_WEB_CONFIG: %s: %w", flags.WebConfig, err)
	}
	ledger, past, err := openStores(cfg, flags.StateDir, log)
	if err != nil {
		return err
	}
	defer ledger.Close()
	defer past.Close()
	listener, err := net.Listen("tcp", flags.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen or THUMPER_LISTEN", err)
	}
	defer listener.Close()

	m := monitor.New(cfg)
	limits := func() model.HistoryLimits { return m.Config().History }
	recorder := history.NewRecorder(history.Options{Store: past, Log: log, Limits: limits})
	runner := jobs.New(jobs.Options{
		Monitor: m, History: recorder, Log: log, Dir: deadLetterDir(cfg, flags.StateDir), Busy: setGCPercent,
	})
	notifier, err := newNotifier(m, ledger, recorder, runner, log)
	if err != nil {
		return err
	}
	exporter := metrics.New(m, notifier.Status, version)
	reported := func(r *model.Report) {
		exporter.Changed(r)
		recorder.ObserveReport(r)
	}
	if err := m.Start(monitor.Options{Notifier: notifier, Log: log, Reported: reported}); err != nil {
		return err
	}

	// The notifier stops after the monitor, so that it saves each cluster's last state. The recorder stops last.
	notifying, stopNotifying := context.WithCancel(context.WithoutCancel(ctx))
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var workers, notifierDone sync.WaitGroup
	notifierDone.Go(func() {
		defer stopRecording()
		notifier.Run(notifying)
	})
	notifierDone.Go(func() { recorder.Run(recording) })
	workers.Go(func() { exporter.Run(ctx) })
	// The HTTP server stops after the jobs, so that their callers get the results.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(jobStopTimeout, stopServing) })
	workers.Go(func() {
		defer stopServing()
		runner.Serve(ctx)
	})
	workers.Go(func() {
		reload := func(next *config.Config, err error) { m.Reload(cfg.Path, next, err) }
		if err := config.Watch(ctx, cfg, hangups, reload); err != nil {
			log.Error("config watcher failed", "error", err)
		}
	})
	log.Info("thumper started", "version", version, "listen", listener.Addr().String())
	server := &api.Server{Monitor: m, Notifier: notifier, History: recorder, Jobs: runner, Now: time.Now}
	handler := checkHost(listener.Addr(), m.Config, routes(m, server, exporter))
	err = serve(serving, listener, handler, flags.WebConfig, log)

	stop()
	workers.Wait()
	m.Stop()
	stopNotifying()
	notifierDone.Wait()
	log.Info("thumper stopped")
	return err
}

func newNotifier(
	m *monitor.Monitor, ledger store.Store, recorder *history.Recorder, runner *jobs.Runner, log *slog.Logger,
) (notifier *notify.Notifier, err error) {
	return notify.NewNotifier(notify.Options{
		Store: ledger, History: recorder, Log: log, Routing: m.Config().Routing, NewSender: receivers.New,
		Watching: m.Watching, Restore: m.Restore, Visibility: m.Visibility,
		Describe: func(post notify.Post) string { return render.PublicText(m.Config().Routing.Links, post) },
		Lead: func(ctx context.Context) {
			slack.Listen(ctx, m.Reloaded().Routing.Slack, notifier, slackDeadLetters{m, runner}, log)
		},
	})
}

func routes(m *monitor.Monitor, server *api.Server, exporter http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", exporter)
	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Thumper is running.")
	})
	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if !m.Ready() {
			http.Error(w, "Not every cluster has been tried yet.", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "Every cluster has been tried.")
	})
	mux.Handle("/api/", server.Handler())
	mux.Handle("/", ui.Handler(server))
	return mux
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, webConfig string, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ConnState: limitConnections(ctx, maxConnections),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	// Without a web config, the toolkit's log lines only repeat ours.
	toolkitLog := slog.New(slog.DiscardHandler)
	if webConfig != "" {
		toolkitLog = log
	}
	err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &webConfig}, toolkitLog)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
