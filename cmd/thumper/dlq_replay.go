package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
)

func dlqReplayCommand() *cobra.Command {
	var (
		c      queueCommand
		record string
	)
	options := &c.request
	cmd := &cobra.Command{
		Use:   "replay QUEUE",
		Short: "Send dead letters back to the queues where they failed; a dry run without --yes",
		Long: `Send each dead letter back to the queue where it failed, and to no other.
Without --yes, show what would move.

Exit codes:
  0  every picked message moved
  1  a picked message stayed, not all could be read, or they were failing again
  2  the replay was refused, or ended with an error`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.prepare(cmd, jobs.Replay, args[0]); err != nil {
				return err
			}
			result, err := c.replay(cmd, record)
			if r := result.Replayed; r != nil {
				err = errors.Join(err, c.format.print(cmd.OutOrStdout(), r, r.Text()))
			}
			return cmp.Or(err, exitError(result))
		},
	}
	c.register(cmd)
	set := cmd.Flags()
	set.BoolVarP(&options.Yes, "yes", "y", false, "really move the messages")
	set.StringVar(&options.From, "from", "", "replay this export of the queue, and leave the queue's own messages alone")
	set.BoolVar(&options.Again, "again", false, "with --from, also send the messages that an earlier run has sent")
	set.StringVar(&options.To, "to", "", "send every message to this queue; with --from, it can be QUEUE itself")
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

func (c *queueCommand) replay(cmd *cobra.Command, recordPath string) (jobs.Result, error) {
	var files jobs.Files
	if from := c.request.From; from != "" {
		file, err := os.Open(from)
		if err != nil {
			return jobs.Result{}, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && c.api != nil && info.Size() > jobs.MaxUpload {
			return jobs.Result{}, fmt.Errorf("%s is larger than the 1 GiB that the server takes; split it at a line", from)
		}
		files.From = file
	}
	if !c.request.Yes {
		return c.run(cmd, jobs.Replay, files)
	}
	record, err := dlq.OpenRecord(recordPath)
	if err != nil {
		return jobs.Result{}, fmt.Errorf("cannot keep a record of the replay: %w; name a place with --record", err)
	}
	defer record.Close()
	files.Lines = record
	result, err := c.run(cmd, jobs.Replay, files)
	_, lost := errors.AsType[*client.LostOutputError](err)
	switch {
	case recordPath == "" && isEmpty(record):
		remove(record)
	case lost:
		err = fmt.Errorf("%w\nThe record in %s may lack the last messages that moved", err, record.Name())
	case result.Replayed != nil && result.Replayed.Replayed > 0:
		result.Replayed.Record = record.Name()
	}
	return result, err
}
