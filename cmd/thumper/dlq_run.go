package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
	"github.com/thumper/thumper/model"
)

// queueCommand is what the commands that read a queue's messages share.
type queueCommand struct {
	dlqFlags
	request jobs.Request
	sources []string
	limit   uint

	// prepare sets these.
	connection
	bar *dlq.Bar
}

func (c *queueCommand) register(cmd *cobra.Command) {
	c.dlqFlags.register(cmd)
	cmd.Args = oneQueue
	flags, filter := cmd.Flags(), &c.request.Filter
	flags.UintVar(&c.limit, "limit", 0, "pick at most this many messages (default all)")
	flags.StringArrayVar(&c.sources, "source", nil,
		`pick messages that failed in this queue: a glob, or "unknown"; repeat for several`)
	flags.StringSliceVar(&filter.Reasons, "reason", nil, "pick by reason: "+strings.Join(dlq.Reasons, ", "))
	flags.StringArrayVar(&filter.IDs, "id", nil, "pick by message ID; repeat for several")
	flags.StringArrayVar(&filter.Headers, "header", nil, "pick by header, as NAME or NAME=GLOB; all must match")
	flags.Var((*spanFlag)(&filter.OlderThan), "older-than", "pick messages that failed longer ago than this")
	flags.Var((*spanFlag)(&filter.NewerThan), "newer-than", "pick messages that failed within this time")
	flags.BoolVar(&c.request.RiskLastDelivery, "risk-last-delivery", false,
		"read although a message may be on its last delivery; the broker can then delete that message")
	flags.StringVar(&c.request.By, "by", "", "your name in the server's history (default your login name)")
}

// oneQueue explains the mistake of adding a flag to the end of the command from an alert.
func oneQueue(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && cmd.ArgsLenAtDash() >= 0 && strings.HasPrefix(args[1], "-") {
		return fmt.Errorf(`put %s before the "--"; only the queue's name can follow that`, args[1])
	}
	return cobra.ExactArgs(1)(cmd, args)
}

func (c *queueCommand) checkFlags(cmd *cobra.Command) error {
	// An unset shell variable must not widen a replay, or send bodies to a log.
	for _, name := range []string{"from", "to", "file", "reason", "newer-than", "rate", "max-replays"} {
		flag := cmd.Flags().Lookup(name)
		if flag != nil && flag.Changed && isEmptyOrZero(flag) {
			return fmt.Errorf("--%s is empty or zero; give it a value, or leave it out", name)
		}
	}
	if cmd.Flags().Changed("limit") && c.limit == 0 {
		return errors.New("--limit must be at least 1; leave it out for all messages")
	}
	return nil
}

func isEmptyOrZero(flag *pflag.Flag) bool {
	value := flag.Value.String()
	return value == "" || value == "[]" || flag.Value.Type() != "string" && (value == "0" || value == "-0")
}

// prepare completes the request, and chooses the connection.
func (c *queueCommand) prepare(cmd *cobra.Command, verb jobs.Verb, queue string) (err error) {
	if err := c.checkFlags(cmd); err != nil {
		return err
	}
	r := &c.request
	r.Cluster, r.Vhost, r.Queue, r.Limit = c.cluster, c.vhost, queue, int(c.limit)
	for _, source := range c.sources {
		r.Filter.Sources = append(r.Filter.Sources, model.Glob(source))
	}
	if err := r.Validate(verb); err != nil {
		return err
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
	c.bar = dlq.NewBar(cmd.ErrOrStderr(), err == nil && info.Mode()&os.ModeCharDevice != 0)
	c.connection, err = c.connect(cmd, true)
	return err
}

// run runs the request, in this process or in the server.
func (c *queueCommand) run(cmd *cobra.Command, verb jobs.Verb, files jobs.Files) (jobs.Result, error) {
	defer c.bar.Clear()
	if c.api != nil {
		return c.runInServer(cmd, verb, files)
	}
	view, err := c.readBroker(cmd.Context(), c.config)
	if err != nil {
		return jobs.Result{}, err
	}
	queue, err := dlq.FindQueue(cmd.Context(), view, c.vhost, c.request.Queue)
	if err != nil {
		return jobs.Result{}, err
	}
	queue.ConnectionFlags = c.flags
	options := dlq.Options{Progress: c.bar.Update, Notice: c.bar.Say, Rescue: dlq.RescueToFile("", c.bar.Say)}
	if dir, err := config.StateDir(); err == nil {
		options.StateDir = dir
	}
	return c.request.Execute(cmd.Context(), verb, queue, options, files)
}

func (c *queueCommand) runInServer(cmd *cobra.Command, verb jobs.Verb, files jobs.Files) (jobs.Result, error) {
	request, out := c.request, client.JobOutput{Progress: c.bar.Update, Notice: c.bar.Say, Lines: files.Lines}
	if files.Saved != nil {
		out.Lines = files.Saved
	}
	request.By, request.Server = authorName(request.By), c.api.Address()
	request.File, request.Lines = files.From, out.Lines != nil
	result, err := c.api.RunJob(cmd.Context(), verb, request, out)
	return result, c.server.explain(err)
}

// exitError gives exit code 1 to a run that missed messages.
func exitError(result jobs.Result) error {
	if result.Partial {
		return errFailed
	}
	return nil
}
