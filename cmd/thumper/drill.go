package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/display"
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
		Short: "Rehearse failures on scratch queues, and prove that they reach their owner",
		Long: `Rehearse failures on scratch queues named thumper.drill.*, count the messages,
and time how long the running Thumper takes to tell the owner.

Exit codes:
  0  every drill passed
  1  messages were lost, or the owner was not told, or that could not be checked
  2  the drill could not be run, or was interrupted`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, site, err := flags.read(cmd.Context())
			if err != nil {
				return err
			}
			if clean {
				cleared, err := drill.Clean(cmd.Context(), site, drill.ChooseVhost(site, flags.vhost))
				if err != nil {
					return err
				}
				return flags.format.print(cmd.OutOrStdout(), map[string]int{"runs_cleared": cleared}, drill.ClearedText(cleared)+"\n")
			}
			if _, known := cfg.Routing.Owner(options.Owner); options.Owner != "" && flags.path != "" && !known {
				return fmt.Errorf("%s has no owner %q", flags.path, options.Owner)
			}
			if !noAlerts {
				if options.Server, err = server.client(); err != nil {
					return err
				}
			}
			var saying sync.Mutex
			options.Say = func(text string) {
				saying.Lock()
				defer saying.Unlock()
				fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(text))
			}
			options.Vhost, options.Contracts, options.Routing = flags.vhost, cfg.Contracts, cfg.Routing
			report, err := drill.Run(cmd.Context(), site, options)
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
	set.StringVar(&options.Owner, "owner", "", "owner to tell (default that of --like, else the default owner)")
	set.StringSliceVar(&options.Only, "only", nil, "run only these: "+strings.Join(drill.Names(), ", "))
	set.IntVar(&options.Messages, "limit", drill.DefaultMessages, "messages to send in each drill")
	set.StringVar(&options.Restart, "restart-command", "", "shell command that restarts the broker; adds the restart drill")
	set.Var((*spanFlag)(&options.Wait), "wait", "how long the owner may take to be told (default 90s)")
	set.BoolVar(&noAlerts, "no-alerts", false, "check the messages alone, not that the owner is told")
	set.BoolVar(&clean, "clean", false, "only remove what killed drills left behind")
	return cmd
}
