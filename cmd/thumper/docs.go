package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/manual"
	"github.com/thumper/thumper/internal/terminal"
)

func docsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "docs [RULE | TOPIC]",
		Short:   "Print a page of the manual, or list the pages",
		Long:    "Print a page of the manual as Markdown, or list the pages. thumper serve shows them under /docs/.",
		Example: "  thumper docs backlog\n  thumper docs slack",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, page := range manual.Pages() {
				names = append(names, pageName(page))
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				fmt.Fprint(cmd.OutOrStdout(), pageList())
				return nil
			}
			page, found := manual.Find(args[0])
			if !found {
				return fmt.Errorf("the manual has no page %q; thumper docs lists the pages", args[0])
			}
			fmt.Fprint(cmd.OutOrStdout(), page.Markdown)
			return nil
		},
	}
}

// pageName is the shortest argument that prints the page.
func pageName(page manual.Page) string {
	name := cmp.Or(page.Rule(), page.Path)
	if found, _ := manual.Find(name); found.Path != page.Path {
		return name + ".md"
	}
	return name
}

func pageList() string {
	var rows [][]string
	for _, page := range manual.Pages() {
		if page.Rule() != "" {
			page.Title = "The rule " + page.Rule()
		}
		rows = append(rows, []string{pageName(page), page.Title})
	}
	var text terminal.Text
	text.Table([]string{"PAGE", "ABOUT"}, rows)
	return text.String()
}
