package main

import (
	"cmp"
	"errors"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/alerts/historydoc"
	"github.com/thumper/thumper/internal/api/client"
)

func reportCommand() *cobra.Command {
	var (
		server                        serverFlags
		format                        reportFormat
		since, until, owner, incident string
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show how each owner did in a period, or the timeline of one incident",
		Long: `Show how each owner did in a period, or the timeline of one incident, from a running Thumper's history.

--since and --until take a duration back from now (7d, 90m), a date (its start in UTC) or an RFC 3339 time.

For basic auth, set THUMPER_USERNAME and THUMPER_PASSWORD.`,
		Args: cobra.NoArgs,
		RunE: server.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			if cmd.Flags().Changed("incident") {
				timeline, err := api.Timeline(cmd.Context(), incident)
				if err != nil {
					return err
				}
				return cmp.Or(format, "markdown").print(cmd, timeline, historydoc.Incident(&timeline))
			}
			report, err := api.Report(cmd.Context(), url.Values{"since": {since}, "until": {until}, "owner": {owner}})
			if err != nil {
				return err
			}
			return format.print(cmd, report, historydoc.Report(&report, historydoc.AllContracts))
		}),
	}
	server.register(cmd)
	flags := cmd.Flags()
	flags.VarP(&format, "output", "o", "text, markdown or json (default text, or markdown with --incident)")
	flags.StringVar(&since, "since", "", "start of the period (default 7d before its end)")
	flags.StringVar(&until, "until", "", "end of the period (default now)")
	flags.StringVar(&owner, "owner", "", "show only this owner")
	flags.StringVar(&incident, "incident", "", "show the facts and the timeline of the incident with this `ID`")
	for _, other := range []string{"since", "until", "owner"} {
		cmd.MarkFlagsMutuallyExclusive("incident", other)
	}
	return cmd
}

// reportFormat is an --output flag that also takes markdown.
type reportFormat string

func (f *reportFormat) String() string { return string(*f) }
func (f *reportFormat) Type() string   { return "format" }

func (f *reportFormat) Set(value string) error {
	if value != "text" && value != "markdown" && value != "json" {
		return errors.New("use text, markdown or json")
	}
	*f = reportFormat(value)
	return nil
}

func (f reportFormat) print(cmd *cobra.Command, answer any, document *historydoc.Document) error {
	text := document.Text()
	if f == "markdown" {
		text = document.Markdown("")
	}
	return new(outputFlag(f)).print(cmd.OutOrStdout(), answer, text)
}
