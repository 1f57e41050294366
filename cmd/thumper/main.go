// Command thumper checks RabbitMQ queues against their contracts and notifies their owners.
// This package holds only flags, and passes them to the packages under internal.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	_ "time/tzdata" // maintenance windows need time zones, and a container may have none

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/display"
)

// errFailed ends a command that has already shown what is wrong, with exit code 1.
// Every other error means that the command could not run, and gives exit code 2.
var errFailed = errors.New("failed")

func main() {
	err := rootCommand().ExecuteContext(stopOnSignal(os.Interrupt, syscall.SIGTERM))
	switch {
	case errors.Is(err, errFailed):
		os.Exit(1)
	case err != nil:
		fmt.Fprintln(os.Stderr, printableLines(strings.ReplaceAll(err.Error(), "\t", "  ")))
		os.Exit(2)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "thumper",
		Short:         "Check RabbitMQ queues against their contracts, and notify each owner once",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), initCommand(), checkCommand(), testAlertCommand(), dlqCommand(), drillCommand(),
		statusCommand(), reportCommand(), silenceCommand(), acknowledgeCommand(), docsCommand(), versionCommand())
	return root
}

// printableLines escapes control characters other than line breaks.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = display.Printable(line)
	}
	return strings.Join(lines, "\n")
}
