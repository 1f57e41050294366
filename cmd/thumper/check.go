package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/check"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
)

type checkFlags struct {
	configFlags
	output               outputFlag
	options              monitor.OnceOptions
	offline, all         bool
	definitions, version string
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Hold every queue to its contract once, and report by owner",
		Long: "Hold every queue to its contract once, and report by owner. It changes nothing and tells nobody.\n\n" +
			"Exit code 0 is clean, 1 means findings, and 2 a bad config or a cluster that could not be read.",
		Example: `  thumper check --config thumper.yml
  thumper check --config thumper.yml --offline
  thumper check --config thumper.yml --definitions definitions.json
  thumper check --url http://guest:guest@localhost:15672 --target-version 4.2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd)
	f.output.register(cmd)
	cmd.Flags().BoolVar(&f.offline, "offline", false, "validate the config, and contact nothing")
	cmd.Flags().StringVar(&f.definitions, "definitions", "", "audit an exported definitions file (- is standard input) in place of a broker")
	cmd.Flags().StringVar(&f.version, "target-version", "", "judge the topology as this RabbitMQ version would run it, such as 4.2")
	cmd.Flags().StringVar(&f.options.Cluster, "cluster", "", "only this cluster")
	cmd.Flags().BoolVar(&f.all, "all", false, "show every queue and finding, however many")
	cmd.MarkFlagsMutuallyExclusive("definitions", "url")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	result, err := f.check(cmd)
	if err != nil {
		return err
	}
	switch err := f.output.print(cmd.OutOrStdout(), result, result.Text(f.all)); {
	case err != nil:
		return err
	case len(result.Blind()) > 0:
		return fmt.Errorf("could not read cluster %s", strings.Join(result.Blind(), ", "))
	case len(result.Findings) > 0:
		return errFailed
	}
	return nil
}

func (f *checkFlags) check(cmd *cobra.Command) (*check.Result, error) {
	if f.version != "" {
		var ok bool
		f.options.TargetVersion, ok = model.ParseVersion(strings.TrimPrefix(f.version, "v"))
		if !ok {
			return nil, errors.New("--target-version takes a major and a minor version, such as 4.2")
		}
	}
	if f.definitions != "" {
		return f.checkDefinitions(cmd)
	}
	cfg, err := f.load()
	switch {
	case err != nil:
		return nil, err
	case f.offline:
		return check.Offline(cfg, f.options)
	}
	return check.Live(cmd.Context(), cfg, f.options)
}

func (f *checkFlags) checkDefinitions(cmd *cobra.Command) (*check.Result, error) {
	cfg, err := config.Defaults()
	if path := configPath(f.path); path != "" {
		cfg, err = config.LoadWithoutSecrets(path)
	}
	switch {
	case err != nil:
		return nil, err
	case f.definitions == "-":
		return check.Definitions(cfg, "standard input", cmd.InOrStdin(), f.options)
	}
	file, err := os.Open(f.definitions)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return check.Definitions(cfg, f.definitions, file, f.options)
}
