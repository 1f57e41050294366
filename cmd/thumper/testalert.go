package main

import (
	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/testalert"
)

func testAlertCommand() *cobra.Command {
	var owner string
	cmd := &cobra.Command{
		Use:   "test-alert --config FILE",
		Short: "Send a test message to each owner, and say what is wrong with a token or channel",
		Long: "Send a test message to each owner's receivers. It mentions nobody and opens no PagerDuty incident.\n" +
			"Exits with 1 if any receiver fails, or if there is none.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.FromFlags(cmd.Flags())
			if err != nil {
				return err
			}
			results, err := testalert.Run(cmd.Context(), cfg.Routing, owner)
			if err != nil {
				return err
			}
			success, err := testalert.Print(cmd.OutOrStdout(), results)
			if err == nil && !success {
				return errFailed
			}
			return err
		},
	}
	cmd.Flags().StringP("config", "c", "", configUsage)
	cmd.Flags().StringVar(&owner, "owner", "", "send only to this owner")
	return cmd
}
