package config

import (
	"errors"
	"reflect"
	"strings"

	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/providers/posflag"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
)

// Flags are the flags of thumper serve; other commands have only the first two.
// Each also has a variable: --log-level is THUMPER_LOG_LEVEL.
type Flags struct {
	Config    string `koanf:"config"`
	URL       string `koanf:"url"`
	Listen    string `koanf:"listen"`
	StateDir  string `koanf:"state"`
	WebConfig string `koanf:"web-config"`
	LogFormat string `koanf:"log-format"`
	LogLevel  string `koanf:"log-level"`
}

// flagVariables lists the flags' variables, without the prefix.
func flagVariables() (names []string) {
	for f := range reflect.TypeFor[Flags]().Fields() {
		names = append(names, strings.ToUpper(strings.ReplaceAll(f.Tag.Get("koanf"), "-", "_")))
	}
	return names
}

// ReadFlags takes each value from the command line, else from its variable, else from the flag's default.
// With a loaded config, it skips the variables that the config's files use for their own purpose.
func ReadFlags(commandLine *pflag.FlagSet, loaded *Config) (flags Flags, err error) {
	fromVariable := func(name, value string) (string, any) {
		// THUMPER_URL is left to the load, where a config file wins over it.
		if value == "" || name == "THUMPER_URL" || loaded != nil && loaded.referenced[name] {
			return "", nil
		}
		return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, variablePrefix), "_", "-")), value
	}
	fromFlag := func(name, value string) (string, any) {
		if value == "" {
			return "", nil
		}
		return name, value
	}
	k := koanf.New(".")
	err = errors.Join(
		k.Load(env.Provider("", env.Opt{Prefix: variablePrefix, TransformFunc: fromVariable}), nil),
		k.Load(posflag.ProviderWithValue(commandLine, ".", k, fromFlag), nil),
		k.Unmarshal("", &flags),
	)
	return flags, err
}

// FromFlags loads the config from the first of --url, --config, THUMPER_CONFIG and THUMPER_URL that is set.
func FromFlags(commandLine *pflag.FlagSet) (*Config, error) {
	flags, err := ReadFlags(commandLine, nil)
	switch {
	case err != nil:
		return nil, err
	case flags.URL == "" && flags.Config != "":
		return Load(flags.Config)
	}
	return FromURL(flags.URL)
}
