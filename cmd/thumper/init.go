package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/initconfig"
)

func initCommand() *cobra.Command {
	var url string
	var certificates initconfig.Certificates
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Print a commented config for a running broker",
		Long:    "Print a commented config for a running broker. It changes nothing there, and prints no secret.",
		Example: "  RABBITMQ_PASSWORD=... thumper init --url http://thumper@rabbit:15672 > thumper.yml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if url == "" {
				return errors.New("give --url http://user:password@host:15672")
			}
			draft, err := initconfig.FromBroker(cmd.Context(), url, certificates)
			if err != nil {
				return err
			}
			if err := draft.Write(cmd.OutOrStdout()); err != nil {
				return err
			}
			for _, problem := range draft.Unseen {
				fmt.Fprintln(cmd.ErrOrStderr(), "Not seen:", display.Printable(problem.Error()))
			}
			fmt.Fprintln(cmd.ErrOrStderr(), draft.Summary(), draft.NextStep())
			return nil
		},
	}
	cmd.Flags().StringVar(&url, "url", "", urlUsage)
	cmd.Flags().StringVar(&certificates.CA, "ca-file", "", "PEM certificates of a private CA")
	cmd.Flags().StringVar(&certificates.Cert, "cert-file", "", "PEM client certificate")
	cmd.Flags().StringVar(&certificates.Key, "key-file", "", "PEM key of the client certificate")
	cmd.MarkFlagsRequiredTogether("cert-file", "key-file")
	return cmd
}
