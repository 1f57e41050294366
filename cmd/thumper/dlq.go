package main

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/broker"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/model"
)

func dlqCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dlq",
		Short: "List, inspect, export, replay and discard dead letters",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dlqListCommand(), dlqInspectCommand(), dlqExportCommand(), dlqReplayCommand(), dlqDiscardCommand())
	return cmd
}

// brokerFlags say where on a broker to work.
type brokerFlags struct {
	configFlags
	cluster, vhost, amqp string
	format               outputFlag
}

func (f *brokerFlags) register(cmd *cobra.Command) {
	f.configFlags.register(cmd)
	f.format.register(cmd)
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "cluster in the config, if it has several")
	cmd.Flags().StringVar(&f.vhost, "vhost", "", "vhost, if the name alone is ambiguous")
	cmd.Flags().StringVar(&f.amqp, "amqp", "", "AMQP address, as amqp://host:5672, in place of the config's")
}

// narrow applies --amqp and --vhost to a cluster of the config.
func (f *brokerFlags) narrow(cluster model.Cluster) (model.Cluster, error) {
	if f.amqp != "" {
		if address, err := url.Parse(f.amqp); err != nil || address.User != nil || strings.Trim(address.Path, "/") != "" {
			return cluster, errors.New("--amqp takes amqp://host:5672 alone; " +
				"the user is the management API's, and the vhost goes in --vhost")
		}
		cluster.AMQP = []string{f.amqp}
	}
	if f.vhost != "" {
		cluster.Vhosts = model.Globs{model.Literal(f.vhost)}
	}
	return cluster, nil
}

// read loads the config, and reads the one cluster that a command is to touch.
func (f *brokerFlags) read(ctx context.Context) (*config.Config, *broker.View, error) {
	cfg, err := f.load()
	if err != nil {
		return nil, nil, err
	}
	view, err := f.readBroker(ctx, cfg)
	return cfg, view, err
}

func (f *brokerFlags) readBroker(ctx context.Context, cfg *config.Config) (*broker.View, error) {
	cluster, err := cfg.Cluster(f.cluster)
	if err == nil {
		cluster, err = f.narrow(cluster)
	}
	if err == nil {
		err = broker.NeedAMQP(cluster)
	}
	if err != nil {
		return nil, err
	}
	return broker.Read(ctx, cluster, cfg.Contracts)
}

func dlqListCommand() *cobra.Command {
	var (
		flags dlqFlags
		limit uint
		over  time.Duration
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the dead-letter queues, with depth, trend, sources and owner",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listing, err := flags.list(cmd, over)
			if err != nil {
				return err
			}
			listing.Trim(int(limit))
			if err := flags.format.print(cmd.OutOrStdout(), listing, listing.Text()); err != nil || len(listing.Unseen) == 0 {
				return err
			}
			return errFailed
		},
	}
	flags.register(cmd)
	cmd.Flags().UintVar(&limit, "limit", 0, "list only this many of the deepest")
	cmd.Flags().Var((*spanFlag)(&over), "over", "how long to watch for the trend (default 2s; at least 6s without AMQP)")
	return cmd
}

func (f *dlqFlags) list(cmd *cobra.Command, over time.Duration) (dlq.Listing, error) {
	to, err := f.connect(cmd, false)
	if err != nil {
		return dlq.Listing{}, err
	}
	if to.api != nil {
		listing, err := to.api.DLQs(cmd.Context(), f.cluster, f.vhost)
		return listing, f.server.explain(err)
	}
	clusters := slices.Clone(to.config.Clusters)
	if f.cluster != "" || f.amqp != "" {
		cluster, err := to.config.Cluster(f.cluster)
		if err != nil {
			return dlq.Listing{}, err
		}
		clusters = []model.Cluster{cluster}
	}
	for i := range clusters {
		if clusters[i], err = f.narrow(clusters[i]); err != nil {
			return dlq.Listing{}, err
		}
	}
	return dlq.List(cmd.Context(), clusters, to.config.Contracts, over)
}

// spanFlag is a duration as the config writes it, so days and weeks work.
type spanFlag time.Duration

func (d *spanFlag) Type() string { return "duration" }

func (d *spanFlag) String() string {
	if *d == 0 {
		return ""
	}
	return prommodel.Duration(*d).String()
}

func (d *spanFlag) Set(text string) error {
	span, err := prommodel.ParseDuration(text)
	if err != nil {
		return errors.New("write a whole number with a unit, such as 90s, 2h or 7d")
	}
	*d = spanFlag(span)
	return nil
}
