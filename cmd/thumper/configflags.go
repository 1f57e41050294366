package main

import (
	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/config"
)

const (
	// The variable lets a user paste the command from an alert without changing it.
	configUsage = "config file (default $THUMPER_CONFIG)"
	urlUsage    = "management API, as http://user:password@host:15672 (or set RABBITMQ_PASSWORD)"
)

// configFlags are the two ways to say what to watch.
type configFlags struct{ cmd *cobra.Command }

func (f *configFlags) register(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringP("config", "c", "", configUsage)
	cmd.Flags().String("url", "", "instead of a config: one cluster's "+urlUsage)
	cmd.MarkFlagsMutuallyExclusive("config", "url")
}

func (f *configFlags) load() (*config.Config, error) { return config.FromFlags(f.cmd.Flags()) }
