package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

// readFlags are those of every command that reads a queue's messages.
type readFlags struct {
	brokerFlags
	options dlq.Options
	sources []string
	limit   uint
	bar     *dlq.Bar
}

func (f *readFlags) register(cmd *cobra.Command) {
	f.brokerFlags.register(cmd)
	flags, filter := cmd.Flags(), &f.options.Filter
	flags.UintVar(&f.limit, "limit", 0, "pick at most this many messages (default all)")
	flags.StringArrayVar(&f.sources, "source", nil,
		`pick messages that failed in this queue: a glob, or "unknown"; repeat for several`)
	flags.StringSliceVar(&filter.Reasons, "reason", nil, "pick by reason: "+strings.Join(dlq.Reasons, ", "))
	flags.StringArrayVar(&filter.IDs, "id", nil, "pick by message ID; repeat for several")
	flags.StringArrayVar(&filter.Headers, "header", nil, "pick by header, as NAME or NAME=GLOB; all must match")
	flags.Var((*spanFlag)(&filter.OlderThan), "older-than", "pick messages that failed longer ago than this")
	flags.Var((*spanFlag)(&filter.NewerThan), "newer-than", "pick messages that failed within this time")
	flags.BoolVar(&f.options.RiskLastDelivery, "risk-last-delivery", false,
		"read although a message may be on its last delivery; the broker can then delete that message")
}

// open finds the queue, and completes the options.
func (f *readFlags) open(cmd *cobra.Command, name string) (*dlq.Queue, error) {
	for _, reason := range f.options.Filter.Reasons {
		if !slices.Contains(dlq.Reasons, reason) {
			return nil, fmt.Errorf("unknown --reason %q; use one of: %s", reason, strings.Join(dlq.Reasons, ", "))
		}
	}
	// An unset shell variable must not widen a replay, or send bodies to a log.
	for _, name := range []string{"from", "to", "file", "reason", "newer-than"} {
		flag := cmd.Flags().Lookup(name)
		if flag != nil && flag.Changed && slices.Contains([]string{"", "[]"}, flag.Value.String()) {
			return nil, fmt.Errorf("--%s is empty or zero; give it a value, or leave it out", name)
		}
	}
	if cmd.Flags().Changed("limit") && f.limit == 0 {
		return nil, errors.New("--limit must be at least 1; leave it out for all messages")
	}
	for _, source := range f.sources {
		f.options.Filter.Sources = append(f.options.Filter.Sources, model.Glob(source))
	}
	// A closed pipe, as after "| head", stops the run cleanly.
	signal.Ignore(syscall.SIGPIPE)
	// So does a terminal that closes, unless nohup says to go on.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		cobra.OnFinalize(stop)
		cmd.SetContext(ctx)
	}
	info, err := os.Stderr.Stat()
	f.bar = dlq.NewBar(cmd.ErrOrStderr(), err == nil && info.Mode()&os.ModeCharDevice != 0)
	f.options.Limit, f.options.Progress, f.options.Notice = int(f.limit), f.bar.Update, f.bar.Say
	f.options.Rescue = dlq.RescueToFile("", f.bar.Say)

	_, view, err := f.read(cmd.Context())
	if err != nil {
		return nil, err
	}
	return dlq.FindQueue(cmd.Context(), view, f.vhost, name)
}

// exitError fails a reading that missed messages.
func exitError(outcome dlq.Outcome) error {
	if outcome.Failed() {
		return errFailed
	}
	return nil
}

// shownBodies is how many messages --bodies shows without a --limit, and maxBodies with one.
const shownBodies, maxBodies = 10, 1000

func dlqInspectCommand() *cobra.Command {
	var (
		flags  readFlags
		bodies bool
	)
	cmd := &cobra.Command{
		Use:   "inspect QUEUE",
		Short: "Group a queue's dead letters by source, reason, age and error, and leave them there",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			queue, err := flags.open(cmd, args[0])
			if err != nil {
				return err
			}
			samples := 0
			if bodies {
				samples = min(max(shownBodies, flags.options.Limit), maxBodies)
			}
			inspection, err := queue.Inspect(cmd.Context(), flags.options, samples)
			flags.bar.Clear()
			if err != nil {
				return err
			}
			return cmp.Or(flags.format.print(cmd.OutOrStdout(), inspection, inspection.Text()), exitError(inspection.Outcome))
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&bodies, "bodies", false, "show the headers and bodies of the first 10 messages, or of --limit")
	return cmd
}

func dlqExportCommand() *cobra.Command {
	var (
		flags readFlags
		path  string
	)
	cmd := &cobra.Command{
		Use:   "export QUEUE",
		Short: "Write a queue's dead letters as JSON Lines, and leave them there",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			queue, err := flags.open(cmd, args[0])
			if err != nil {
				return err
			}
			var exported dlq.Exported
			out, summary, finish := cmd.OutOrStdout(), cmd.ErrOrStderr(), func() error { return nil }
			if path != "" {
				if _, err := os.Lstat(path); err == nil {
					return fmt.Errorf("%s exists, and may be the only copy of its messages; choose another name", path)
				}
				// Half an export must never look like a whole one.
				file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
				if err != nil {
					return err
				}
				defer os.Remove(file.Name())
				defer file.Close()
				out, summary, finish = file, out, func() error {
					if err := errors.Join(file.Sync(), file.Close()); err != nil {
						return err
					}
					if exported.Incomplete != "" || exported.Unreadable > 0 { // kept, as what expired may be nowhere else
						path = strings.TrimSuffix(file.Name(), ".partial") + ".incomplete"
						flags.bar.Say("What could be read is in " + path)
					}
					return os.Rename(file.Name(), path)
				}
			}
			lines := bufio.NewWriterSize(out, 64<<10)
			exported, err = queue.Export(cmd.Context(), flags.options, lines)
			flags.bar.Clear()
			for _, step := range []func() error{lines.Flush, finish} {
				if err == nil {
					err = step()
				}
			}
			if err != nil {
				return err
			}
			return cmp.Or(flags.format.print(summary, exported, exported.Text()), exitError(exported.Outcome))
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&path, "file", "f", "", "new file to write (default standard output)")
	return cmd
}
