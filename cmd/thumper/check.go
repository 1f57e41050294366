package main

import (
	"errors"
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
	output                outputFlag
	options               monitor.OnceOptions
	offline, all, plugins bool
	definitions, version  string
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check every queue against its contract once, and report by owner",
		Long: "Check every queue against its contract once, and report by owner.\n" +
			"It changes nothing and notifies nobody.\n\n" +
			"Exit code 0 means no findings, 1 findings, and 2 a bad config, a cluster that could not be read,\n" +
			"or a definitions file that could not be judged completely.",
		Example: `  thumper check --config thumper.yml
  thumper check --config thumper.yml --offline
  thumper check --config thumper.yml --definitions definitions.json
  thumper check --url http://guest:guest@localhost:15672 --target-version 4.2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd)
	f.output.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.offline, "offline", false, "validate the config, and contact nothing")
	flags.StringVar(&f.definitions, "definitions", "", "audit a definitions file (- for stdin) instead of a broker")
	flags.BoolVar(&f.plugins, "assume-plugins", false, "assume that the broker accepts what the file has for plugins")
	flags.StringVar(&f.version, "target-version", "", "check the topology for this RabbitMQ version, such as 4.2")
	flags.StringVar(&f.options.Cluster, "cluster", "", "only this cluster")
	flags.BoolVar(&f.all, "all", false, "show every queue and finding, even if there are many")
	cmd.MarkFlagsMutuallyExclusive("definitions", "url")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	result, err := f.check(cmd)
	if err != nil {
		return err
	}
	err = f.output.print(cmd.OutOrStdout(), result, result.Text(f.all))
	switch {
	case err != nil:
		return err
	case result.Incomplete() != "":
		return errors.New(result.Incomplete())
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
	flags, err := config.ReadFlags(cmd.Flags(), nil)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadWithoutSecrets(flags.Config)
	switch {
	case err != nil:
		return nil, err
	case f.definitions == "-":
		return check.Definitions(cfg,
			check.File{Name: "standard input", Reader: cmd.InOrStdin(), AssumePlugins: f.plugins}, f.options)
	}
	file, err := os.Open(f.definitions)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return check.Definitions(cfg, check.File{Name: f.definitions, Reader: file, AssumePlugins: f.plugins}, f.options)
}
