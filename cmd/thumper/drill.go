package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/drill"
)

func drillCommand() *cobra.Command {
	var (
		flags           brokerFlags
		server          serverFlags
		options         drill.Options
		noAlerts, clean bool
	)
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Cause failures on temporary queues, and check that their owner is notified",
		Long: `Cause failures on temporary queues named thumper.drill.*, count the messages,
and measure how long the running Thumper takes to notify the owner.

Exit codes:
  0  every drill passed
  1  messages were lost, or the owner was not notified, or that could not be checked
  2  the drill could not be run, or was interrupted`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, view, err := flags.read(cmd.Context())
			if err != nil {
				return err
			}
			if clean {
				cleared, err := drill.Clean(cmd.Context(), view, drill.ChooseVhost(view, flags.vhost))
				if err != nil {
					return err
				}
				result := map[string]int{"runs_cleared": cleared}
				return flags.format.print(cmd.OutOrStdout(), result, drill.ClearedText(cleared)+"\n")
			}
			_, known := cfg.Routing.Owner(options.Owner)
			if options.Owner != "" && cfg.Path != "" && !known {
				return fmt.Errorf("%s has no owner %q", cfg.Path, options.Owner)
			}
			if !noAlerts {
				if options.Server, err = server.client(); err != nil {
					return err
				}
			}
			options.Vhost, options.Routing, options.Progress = flags.vhost, cfg.Routing, log.New(cmd.ErrOrStderr(), "", 0)
			report, err := drill.Run(cmd.Context(), view, options)
			if err == nil || len(report.Results) > 0 && cmd.Context().Err() == nil {
				if err := flags.format.print(cmd.OutOrStdout(), report, report.Text()); err != nil {
					return err
				}
			}
			if err == nil && !report.Passed {
				return errFailed
			}
			return err
		},
	}
	flags.register(cmd)
	server.register(cmd)
	set := cmd.Flags()
	set.StringVar(&options.Like, "like", "", "copy this queue's settings, failure paths, contract and owner")
	set.StringVar(&options.Owner, "owner", "", "owner to notify (default: the owner of --like, else the default owner)")
	set.StringSliceVar(&options.Only, "only", nil, "run only these: "+strings.Join(drill.Names(), ", "))
	set.IntVar(&options.Messages, "limit", drill.DefaultMessages, "messages to send in each drill")
	set.StringVar(&options.Restart, "restart-command", "", "shell command that restarts the broker (adds a drill)")
	set.Var((*spanFlag)(&options.Wait), "wait", "how long the notification may take (default 90s)")
	set.BoolVar(&noAlerts, "no-alerts", false, "check only the messages, not that the owner is notified")
	set.BoolVar(&clean, "clean", false, "only remove what killed drills left behind")
	return cmd
}
