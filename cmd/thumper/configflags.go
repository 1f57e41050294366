package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/config"
)

const urlUsage = "management API, as http://user:password@host:15672 (or set RABBITMQ_PASSWORD)"

// configFlags are the two ways to say what to watch.
type configFlags struct {
	path string
	url  string
}

func (f *configFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.path, "config", "c", "", "config file (default $THUMPER_CONFIG)")
	cmd.Flags().StringVar(&f.url, "url", "", "in place of a config: one cluster's "+urlUsage)
	cmd.MarkFlagsMutuallyExclusive("config", "url")
}

func (f *configFlags) load() (*config.Config, error) {
	if f.path == "" && f.url == "" {
		f.path = os.Getenv("THUMPER_CONFIG") // so that the command in an alert runs as it is pasted
	}
	switch {
	case f.path != "":
		return config.Load(f.path)
	case f.url != "":
		return config.FromURL(f.url)
	}
	return nil, errors.New("give --config FILE (or set THUMPER_CONFIG), or --url http://user:password@host:15672; thumper init writes a config")
}
