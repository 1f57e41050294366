package main

import (
	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/api/client"
)

func statusCommand() *cobra.Command {
	var (
		server serverFlags
		format outputFlag
		owner  string
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the open incidents and the health of each source",
		Long: `Show the open incidents and the health of each source of a running Thumper.

Exit codes:
  0  no incident is open, everything can be read and judged, and notifications work
  1  an incident is open, something cannot be read or judged, or notifications are failing
  2  the request to Thumper failed

For basic auth, set THUMPER_USERNAME and THUMPER_PASSWORD.`,
		Args: cobra.NoArgs,
		RunE: server.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			summary, err := api.Summary(cmd.Context(), owner)
			if err != nil {
				return err
			}
			if err := format.print(cmd.OutOrStdout(), summary, summary.Text()); err != nil || summary.OK {
				return err
			}
			return errFailed
		}),
	}
	server.register(cmd)
	format.register(cmd)
	cmd.Flags().StringVar(&owner, "owner", "", "show only this owner's incidents")
	return cmd
}
