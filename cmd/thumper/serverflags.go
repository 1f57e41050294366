package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// serverFlags say how to reach a running Thumper.
type serverFlags struct {
	server, tokenFile, caFile, certFile, keyFile string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.server, "server", "", "Thumper's address (default $THUMPER_SERVER or "+client.DefaultServer+")")
	flags.StringVar(&f.tokenFile, "token-file", "", "file with the API token, which changes need (default $THUMPER_TOKEN)")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM file of the CA that signed the server's certificate")
	flags.StringVar(&f.certFile, "cert-file", "", "PEM file of a client certificate")
	flags.StringVar(&f.keyFile, "key-file", "", "PEM file of the client certificate's key")
}

// withClient makes a command's RunE from a function that needs the API client.
func (f *serverFlags) withClient(
	run func(*cobra.Command, []string, *client.Client) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := f.client()
		if err != nil {
			return err
		}
		return run(cmd, args, api)
	}
}

// explain adds to an error that the address was only the default.
func (f *serverFlags) explain(err error) error {
	if errors.Is(err, client.ErrUnreachable) && cmp.Or(f.server, os.Getenv("THUMPER_SERVER")) == "" {
		return fmt.Errorf("%w\nSet THUMPER_SERVER to Thumper's address, or give --server", err)
	}
	return err
}

func (f *serverFlags) client() (*client.Client, error) {
	var problems []error
	read := func(flag, path string) string {
		if path == "" {
			return ""
		}
		text, err := config.ReadSecret(path)
		if err != nil {
			problems = append(problems, fmt.Errorf("cannot read the %s: %w", flag, err))
		} else if strings.TrimSpace(text) == "" {
			problems = append(problems, fmt.Errorf("the %s is empty", flag))
		}
		return strings.TrimSpace(text)
	}
	token := cmp.Or(read("--token-file", f.tokenFile), strings.TrimSpace(os.Getenv("THUMPER_TOKEN")))
	if strings.ContainsFunc(token, unicode.IsControl) {
		problems = append(problems, errors.New("the token must be one line of text"))
	}
	api := client.New(cmp.Or(f.server, os.Getenv("THUMPER_SERVER"), client.DefaultServer), model.Secret(token))
	api.Username, api.Password = os.Getenv("THUMPER_USERNAME"), model.Secret(os.Getenv("THUMPER_PASSWORD"))
	api.TLS = model.TLS{CA: read("--ca-file", f.caFile), Cert: read("--cert-file", f.certFile)}
	api.TLS.Key = model.Secret(read("--key-file", f.keyFile))
	return api, errors.Join(problems...)
}
