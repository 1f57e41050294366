package main

import (
	"bufio"
	"cmp"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/dlq/jobs"
)

// shownBodies is how many messages --bodies shows without a --limit.
const shownBodies = 10

func dlqInspectCommand() *cobra.Command {
	var (
		c      queueCommand
		bodies bool
	)
	cmd := &cobra.Command{
		Use:   "inspect QUEUE",
		Short: "Group a queue's dead letters by source, reason, age and error, and leave them there",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.prepare(cmd, jobs.Inspect, args[0]); err != nil {
				return err
			}
			if bodies {
				c.request.Bodies = min(max(shownBodies, c.request.Limit), jobs.MaxBodies)
			}
			result, err := c.run(cmd, jobs.Inspect, jobs.Files{})
			if err != nil {
				return err
			}
			return cmp.Or(c.format.print(cmd.OutOrStdout(), result.Inspection, printableLines(result.Text)), exitError(result))
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&bodies, "bodies", false, "show the headers and bodies of the first 10 messages, or of --limit")
	return cmd
}

func dlqExportCommand() *cobra.Command {
	var (
		c    queueCommand
		path string
	)
	cmd := &cobra.Command{
		Use:   "export QUEUE",
		Short: "Write a queue's dead letters as JSON Lines, and leave them there",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.prepare(cmd, jobs.Export, args[0]); err != nil {
				return err
			}
			return c.export(cmd, path)
		},
	}
	c.register(cmd)
	cmd.Flags().StringVarP(&path, "file", "f", "", "new file to write (default standard output)")
	return cmd
}

func (c *queueCommand) export(cmd *cobra.Command, path string) (err error) {
	var file *pendingFile
	out, summary := cmd.OutOrStdout(), cmd.ErrOrStderr()
	if path != "" {
		if file, err = createPending(path); err != nil {
			return err
		}
		defer remove(file.File)
		out, summary = file, out
	}
	lines := bufio.NewWriterSize(out, 64<<10)
	result, err := c.run(cmd, jobs.Export, jobs.Files{Lines: lines})
	if err := cmp.Or(err, lines.Flush()); err != nil {
		return err
	}
	exported := result.Exported
	if file != nil {
		complete := exported.Incomplete == "" && exported.Unreadable == 0
		if path, err = file.keep(complete); err != nil {
			return err
		} else if !complete { // kept, as what expired may be nowhere else
			c.bar.Say("What could be read is in " + path)
		}
	}
	return cmp.Or(c.format.print(summary, exported, exported.Text()), exitError(result))
}
