package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/config"
)

// The flags that choose a way to connect.
var (
	directFlagNames = []string{"config", "url", "amqp", "over"}
	serverFlagNames = []string{"server", "token-file", "ca-file", "cert-file", "key-file"}
)

const (
	tokenAdvice = "  Through the Thumper server: set THUMPER_TOKEN to your team's api_token, or give --token-file.\n" +
		"    Ask the people who run Thumper for it"
	configAdvice = "  Directly on the broker: set THUMPER_CONFIG to a config file, or give --config or --url"
)

// dlqFlags say where a dlq command works, and whether it connects to the broker or to a running Thumper.
type dlqFlags struct {
	brokerFlags
	server serverFlags
}

// connection has either a config, with which the command connects to the broker, or a client of the server.
type connection struct {
	config *config.Config
	api    *client.Client
	// flags repeat the choice in a suggested command. They have no secret.
	flags string
}

func (f *dlqFlags) register(cmd *cobra.Command) {
	f.brokerFlags.register(cmd)
	f.server.register(cmd)
	cmd.Flag("server").Usage = "work through the Thumper at this address (without a config, default $THUMPER_SERVER)"
	cmd.Flag("token-file").Usage = "file with the API token, for --server (default $THUMPER_TOKEN)"
}

// firstGiven returns the first of the flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// connect chooses by the flags, and only then by the variables, among which a config comes first.
func (f *dlqFlags) connect(cmd *cobra.Command, needsToken bool) (connection, error) {
	direct, remote := firstGiven(cmd, directFlagNames...), firstGiven(cmd, serverFlagNames...)
	switch {
	case direct != "" && remote != "":
		return connection{}, fmt.Errorf("--%s is for working directly on the broker, and --%s for working through "+
			"the server; leave out one of them", direct, remote)
	case cmd.Flags().Changed("server") && f.server.server == "":
		return connection{}, errors.New("--server is empty; give it a value, or leave it out")
	case remote != "":
		return f.connectToServer(cmd, needsToken)
	}
	cfg, err := f.load()
	switch {
	case err == nil && cmd.Flags().Changed("by"):
		return connection{}, errors.New("--by works only with --server, since only the server keeps a history")
	case err == nil || direct != "" || hasConfigVariable():
		return connection{config: cfg, flags: repeatFlags(cmd, "config", "amqp")}, err
	case os.Getenv("THUMPER_SERVER") != "" || os.Getenv("THUMPER_TOKEN") != "":
		return f.connectToServer(cmd, needsToken)
	}
	return connection{}, fmt.Errorf("this needs a config or a token. Do one of these, and run it again:\n%s.\n%s, "+
		"and for the address to set in THUMPER_SERVER", configAdvice, tokenAdvice)
}

func hasConfigVariable() bool {
	return cmp.Or(os.Getenv("THUMPER_CONFIG"), os.Getenv("THUMPER_URL")) != ""
}

func (f *dlqFlags) connectToServer(cmd *cobra.Command, needsToken bool) (connection, error) {
	api, err := f.server.client()
	if err != nil {
		return connection{}, err
	}
	if api.HasToken() || !needsToken {
		flags := "--server " + display.ShellQuote(api.Address()) + " " + repeatFlags(cmd, serverFlagNames[1:]...)
		return connection{api: api, flags: strings.TrimSpace(flags)}, nil
	}
	// The command in an alert has --server, and must also work for a person who has only a config.
	if cfg, err := f.load(); err == nil && f.isSameCluster(cmd, cfg, api.Address()) {
		fmt.Fprintln(cmd.ErrOrStderr(), "There is no token for the server, so this uses your config.")
		return connection{config: cfg}, nil
	}
	return connection{}, fmt.Errorf("this needs a token or a config. Do one of these, and run it again:\n%s.\n%s, "+
		"and leave out --server", tokenAdvice, configAdvice)
}

// isSameCluster reports whether the config can stand for the server. The name
// of a cluster is enough for reading, but not for moving messages.
func (f *dlqFlags) isSameCluster(cmd *cobra.Command, cfg *config.Config, server string) bool {
	if _, err := cfg.Cluster(f.cluster); err != nil {
		return false
	}
	if external := cfg.Routing.Links.External; external != "" {
		return strings.TrimRight(external, "/") == server
	}
	return f.cluster != "" && !cmd.Flags().Changed("yes")
}

// repeatFlags writes those of the flags that were given, quoted for a shell.
func repeatFlags(cmd *cobra.Command, names ...string) string {
	var words []string
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed {
			words = append(words, "--"+name, display.ShellQuote(flag.Value.String()))
		}
	}
	return strings.Join(words, " ")
}
