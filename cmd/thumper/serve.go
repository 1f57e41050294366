package main

import (
	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/service"
)

func serveCommand() *cobra.Command {
	var source configFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch the clusters, notify the owners, and serve /metrics and the page",
		Long: `Watch the clusters, notify the owners, and serve /metrics and the page.

Every flag also has an environment variable: --log-level is THUMPER_LOG_LEVEL.`,
		Example: `  thumper serve --url http://guest:guest@localhost:15672
  thumper serve --config thumper.yml --state /var/lib/thumper
  THUMPER_URL=http://localhost:15672 THUMPER_SLACK_WEBHOOK_URL=... thumper serve`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := source.load()
			if err != nil {
				return err
			}
			flags, err := config.ReadFlags(cmd.Flags(), cfg)
			if err != nil {
				return err
			}
			return service.Run(cmd.Context(), cfg, flags, buildVersion(), cmd.ErrOrStderr())
		},
	}
	source.register(cmd)
	flags := cmd.Flags()
	flags.String("listen", "127.0.0.1:9742", "address of /metrics, the page and the API")
	flags.String("state", "", "directory of the ledger (default: one for this config under ~/.local/state/thumper)")
	flags.String("web-config", "", "exporter-toolkit file that turns on TLS and basic auth")
	flags.String("log-format", "text", "text or json")
	flags.String("log-level", "info", "debug, info, warn or error")
	return cmd
}
