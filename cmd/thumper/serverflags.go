package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/internal/web"
	"github.com/thumper/thumper/model"
)

// serverFlags say how to reach a running Thumper.
type serverFlags struct {
	server, tokenFile, caFile, certFile, keyFile string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.server, "server", "", "address of thumper serve (default $THUMPER_SERVER, else "+web.DefaultServer+")")
	flags.StringVar(&f.tokenFile, "token-file", "", "file that holds the API token, which changes need (default: the token in $THUMPER_TOKEN)")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM file of the CA that signed the server's certificate")
	flags.StringVar(&f.certFile, "cert-file", "", "PEM file of a client certificate")
	flags.StringVar(&f.keyFile, "key-file", "", "PEM file of the client certificate's key")
}

func (f *serverFlags) client() (*web.Client, error) {
	var problems []error
	read := func(flag, path string) string {
		if path == "" {
			return ""
		}
		text, err := readCredential(flag, path)
		problems = append(problems, err)
		return text
	}
	token := cmp.Or(read("--token-file", f.tokenFile), strings.TrimSpace(os.Getenv("THUMPER_TOKEN")))
	if strings.ContainsFunc(token, unicode.IsControl) {
		problems = append(problems, errors.New("the token must be one line of text"))
	}
	client := web.NewClient(cmp.Or(f.server, os.Getenv("THUMPER_SERVER"), web.DefaultServer), model.Secret(token))
	client.Username, client.Password = os.Getenv("THUMPER_USERNAME"), model.Secret(os.Getenv("THUMPER_PASSWORD"))
	client.TLS = model.TLS{CA: read("--ca-file", f.caFile), Cert: read("--cert-file", f.certFile), Key: model.Secret(read("--key-file", f.keyFile))}
	return client, errors.Join(problems...)
}

// maxCredential is far more than any token or certificate takes.
const maxCredential = 1 << 20

// readCredential's errors leave the path out: it may be a token, given in place of its file.
func readCredential(flag, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot open the %s: %w", flag, errors.Unwrap(err))
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, encodings.BOMOverride(transform.Nop)), maxCredential+1))
	text := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the %s: %w", flag, err)
	case text == "" || len(content) > maxCredential:
		return "", fmt.Errorf("the %s is empty, or larger than 1 MiB", flag)
	}
	return text, nil
}

// answerFormat is the --output flag of the commands that ask a running Thumper.
type answerFormat string

func (f *answerFormat) register(cmd *cobra.Command) {
	*f = "text"
	cmd.Flags().VarP(f, "output", "o", "text or json")
}

func (f *answerFormat) String() string { return string(*f) }
func (f *answerFormat) Type() string   { return "format" }

func (f *answerFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = answerFormat(value)
	return nil
}

func (f *answerFormat) print(out io.Writer, answer any, text string) error {
	if *f == "json" {
		encoded, err := json.MarshalIndent(answer, "", "  ")
		if err != nil {
			return err
		}
		text = web.TerminalJSON(encoded) + "\n"
	}
	_, err := fmt.Fprint(out, text)
	return err
}
