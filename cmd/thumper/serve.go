package main

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/service"
)

func serveCommand() *cobra.Command {
	var (
		source              configFlags
		options             service.Options
		logFormat, logLevel string
	)
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Watch the clusters, tell the owners, and serve /metrics and the page",
		Example: "  thumper serve --url http://guest:guest@localhost:15672\n  thumper serve --config thumper.yml --state /var/lib/thumper",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Log, err = newLogger(cmd.ErrOrStderr(), logFormat, logLevel); err != nil {
				return err
			}
			if options.Config, err = source.load(); err != nil {
				return err
			}
			options.Path, options.Version = source.path, buildVersion()
			service.CollectSooner()
			return service.Run(cmd.Context(), options)
		},
	}
	source.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:9742", "address of /metrics, the page and the API")
	flags.StringVar(&options.StateDir, "state", "", "directory of the ledger (default: one for this config under ~/.local/state/thumper)")
	flags.StringVar(&options.WebConfig, "web-config", "", "exporter-toolkit file that turns on TLS and basic auth")
	flags.StringVar(&logFormat, "log-format", "text", "text or json")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func newLogger(out io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("--log-level %q: use debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q: use text or json", format)
}
