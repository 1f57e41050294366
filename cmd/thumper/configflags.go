package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/config"
)

const (
	configUsage = "config file (default $THUMPER_CONFIG)"
	urlUsage    = "management API, as http://user:password@host:15672 (or set RABBITMQ_PASSWORD)"
)

// configPath falls back to the environment, so that the command in an alert runs as it is pasted.
func configPath(flag string) string { return cmp.Or(flag, os.Getenv("THUMPER_CONFIG")) }

// configFlags are the two ways to say what to watch.
type configFlags struct {
	path string
	url  string
}

func (f *configFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.path, "config", "c", "", configUsage)
	cmd.Flags().StringVar(&f.url, "url", "", "in place of a config: one cluster's "+urlUsage)
	cmd.MarkFlagsMutuallyExclusive("config", "url")
}

func (f *configFlags) load() (*config.Config, error) {
	if f.url == "" {
		f.path = configPath(f.path)
	}
	switch {
	case f.path != "":
		return config.Load(f.path)
	case f.url != "":
		return config.FromURL(f.url)
	}
	return nil, errors.New("give --config FILE (or set THUMPER_CONFIG), or --url http://user:password@host:15672; thumper init writes a config")
}
