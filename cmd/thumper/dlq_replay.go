package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/dlq"
)

func dlqReplayCommand() *cobra.Command {
	var (
		flags        readFlags
		options      dlq.ReplayOptions
		from, record string
	)
	cmd := &cobra.Command{
		Use:   "replay QUEUE",
		Short: "Send dead letters back to the queues where they failed; a dry run without --yes",
		Long: `Send each dead letter back to the queue where it failed, and to no other.
Without --yes, show what would move.

Exit codes:
  0  every picked message moved
  1  a picked message stayed, not all could be read, or they were failing again
  2  the replay was refused, or broke off`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("rate") && !(options.Rate >= 0.01) || options.MaxReplays < 1 {
				return errors.New("--rate must be at least 0.01, and --max-replays at least 1")
			}
			queue, err := flags.open(cmd, args[0])
			if err != nil {
				return err
			}
			options.Options = flags.options
			var kept *os.File
			if options.Move {
				if kept, err = dlq.OpenRecord(record); err != nil {
					return fmt.Errorf("cannot keep a record of the replay: %w; name a place with --record", err)
				}
				defer kept.Close()
				options.Record = kept
			}
			var result dlq.Replayed
			if from == "" {
				result, err = queue.Replay(cmd.Context(), options)
			} else {
				result, err = queue.ReplayFile(cmd.Context(), options, from)
			}
			flags.bar.Clear()
			if kept != nil && result.Replayed > 0 {
				result.Record = kept.Name()
			} else if kept != nil && record == "" {
				_ = errors.Join(kept.Close(), os.Remove(kept.Name())) // an empty file does no harm
			}
			if err == nil || result.Record != "" {
				err = errors.Join(err, flags.format.print(cmd.OutOrStdout(), result, result.Text()))
			}
			if err == nil && result.Failed() {
				return errFailed
			}
			return err
		},
	}
	flags.register(cmd)
	set := cmd.Flags()
	set.BoolVarP(&options.Move, "yes", "y", false, "really move the messages")
	set.StringVar(&from, "from", "", "replay this export of the queue, and leave the queue's own messages alone")
	set.StringVar(&options.To, "to", "", "send every message to this queue, whatever its origin")
	set.Float64Var(&options.Rate, "rate", 0, "most messages a second (default no limit)")
	set.Int64Var(&options.MaxReplays, "max-replays", dlq.DefaultMaxReplays,
		"leave a message that has been replayed this often")
	set.StringArrayVar(&options.ResetHeaders, "reset-header", nil, "another retry counter to remove; repeat for several")
	set.BoolVar(&options.KeepGoing, "keep-going", false, "go on although new dead letters keep arriving")
	set.BoolVar(&options.RiskDrop, "risk-drop", false,
		"also replay into a queue that can drop messages; replayed and live messages can then be lost")
	set.StringVar(&record, "record", "", "file to append the record to (default a new one in ~/.local/state/thumper)")
	return cmd
}
