package main

import (
	"errors"
	"fmt"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

// authorName falls back to the login name. Without one, the server uses the name of the token's owner.
func authorName(name string) string {
	me, err := user.Current()
	if name == "" && err == nil {
		return me.Username
	}
	return name
}

func silenceCommand() *cobra.Command {
	var server serverFlags
	cmd := &cobra.Command{
		Use:   "silence",
		Short: "Add, list and remove silences",
		Long: `Add, list and remove the silences of a running Thumper. A silenced finding
is still shown, but nobody is notified of it until the silence ends.

Adding and removing need an api_token from the config, in THUMPER_TOKEN or
--token-file. For basic auth, set THUMPER_USERNAME and THUMPER_PASSWORD.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: thumper silence add, list or remove")
		},
	}
	server.register(cmd)
	cmd.AddCommand(silenceAddCommand(&server), silenceListCommand(&server), silenceRemoveCommand(&server))
	return cmd
}

func silenceAddCommand(server *serverFlags) *cobra.Command {
	var (
		request wire.SilenceRequest
		format  outputFlag
	)
	cmd := &cobra.Command{
		Use:     "add",
		Short:   "Silence findings by owner, queue or rule, for a limited time",
		Long:    "Silence the findings that match all of the flags given. Repeat a flag to match any of its values.",
		Example: `  thumper silence add --queue 'orders.*' --rule backlog --for 2h --reason 'Replaying last week'`,
		Args:    cobra.NoArgs,
		RunE: server.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			request.By = authorName(request.By)
			added, err := api.Silence(cmd.Context(), request)
			if err != nil {
				return err
			}
			return format.print(cmd.OutOrStdout(), added, client.NewSilenceText(added))
		}),
	}
	flags := cmd.Flags()
	// Not StringSlice: a queue's name may hold a comma.
	flags.StringArrayVar(&request.Owners, "owner", nil, "an owner's name")
	flags.StringArrayVar(&request.Queues, "queue", nil, "a queue's name or glob, with its retry and dead-letter queues")
	flags.StringArrayVar(&request.Rules, "rule", nil, "a rule's name")
	flags.StringArrayVar(&request.Cluster, "cluster", nil, "a cluster's name or glob")
	flags.StringArrayVar(&request.Vhost, "vhost", nil, "a vhost's name or glob")
	flags.StringVar(&request.For, "for", "", "how long it lasts, such as 30m, 2h or 1d (required)")
	flags.TimeVar(&request.Starts, "starts", time.Time{}, []string{time.RFC3339},
		"when it begins, such as 2030-01-31T22:00:00Z (default now)")
	flags.StringVar(&request.Reason, "reason", "", "the reason (required)")
	flags.StringVar(&request.By, "by", "", "the author (default your login name)")
	format.register(cmd)
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("for"), cmd.MarkFlagRequired("reason")))
	return cmd
}

func silenceListCommand(server *serverFlags) *cobra.Command {
	var (
		owner  string
		format outputFlag
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the silences that are active or start later",
		Args:  cobra.NoArgs,
		RunE: server.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			silences, err := api.Silences(cmd.Context(), owner)
			if err != nil {
				return err
			}
			answer := map[string][]model.Silence{"silences": silences}
			return format.print(cmd.OutOrStdout(), answer, client.SilencesText(silences, time.Now()))
		}),
	}
	cmd.Flags().StringVar(&owner, "owner", "", "list only those that may cover this owner")
	format.register(cmd)
	return cmd
}

func silenceRemoveCommand(server *serverFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "remove ID...",
		Short: "End silences now",
		Args:  cobra.MinimumNArgs(1),
		RunE: server.withClient(func(cmd *cobra.Command, ids []string, api *client.Client) error {
			var problems []error
			for _, id := range ids {
				if err := api.Unsilence(cmd.Context(), id); err != nil {
					problems = append(problems, err)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "Removed silence %s.\n", display.Printable(id))
				}
			}
			return errors.Join(problems...)
		}),
	}
}

func acknowledgeCommand() *cobra.Command {
	var (
		server     serverFlags
		query      client.IncidentQuery
		by, reason string
	)
	cmd := &cobra.Command{
		Use:     "acknowledge NAME",
		Aliases: []string{"ack"},
		Short:   "Acknowledge an incident, which stops its reminders and escalation",
		Long: `Acknowledge an open incident, which stops its reminders and its escalation. NAME
is the queue, node, app or cluster that thumper status shows, or the incident's key.

This needs an api_token from the config, in THUMPER_TOKEN or --token-file.
An owner's token acknowledges only for that owner. The top-level token does so
for every owner of the incident's findings, or with --owner for one owner.`,
		Args: cobra.ExactArgs(1),
		RunE: server.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
			query.Name = args[0]
			incident, err := api.FindIncident(cmd.Context(), query)
			if err != nil {
				return err
			}
			request := wire.AcknowledgeRequest{Subject: incident.Key, Owner: query.Owner, By: authorName(by), Reason: reason}
			if err := api.Acknowledge(cmd.Context(), request); err != nil {
				return err
			}
			var notCovered []string
			if updated, err := api.FindIncident(cmd.Context(), client.IncidentQuery{Name: incident.Key}); err == nil {
				notCovered = updated.UnacknowledgedOwners()
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), client.AcknowledgedText(incident.Subject, query.Owner, notCovered))
			return err
		}),
	}
	server.register(cmd)
	cmd.Flags().StringVar(&query.Cluster, "cluster", "", "its cluster, if the name is ambiguous")
	cmd.Flags().StringVar(&query.Vhost, "vhost", "", "its vhost, if the name is ambiguous")
	cmd.Flags().StringVar(&query.Owner, "owner", "", "acknowledge only for this owner")
	cmd.Flags().StringVar(&by, "by", "", "who acknowledges it (default your login name)")
	cmd.Flags().StringVar(&reason, "reason", "", "a note for the page and the incident's timeline")
	return cmd
}
