package main

import "github.com/spf13/cobra"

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
  0  no incident is open, everything can be seen, and notifying works
  1  an incident is open, something cannot be seen, or notifying is in trouble
  2  Thumper could not be asked

For basic auth, set THUMPER_USERNAME and THUMPER_PASSWORD.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := server.client()
			if err != nil {
				return err
			}
			summary, err := client.Summary(cmd.Context(), owner)
			if err != nil {
				return err
			}
			if err := format.print(cmd.OutOrStdout(), summary, summary.Text()); err != nil || summary.OK {
				return err
			}
			return errFailed
		},
	}
	server.register(cmd)
	format.register(cmd)
	cmd.Flags().StringVar(&owner, "owner", "", "show only this owner's incidents")
	return cmd
}
