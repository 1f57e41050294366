// Command thumper holds RabbitMQ queues to their contracts and tells their owners.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/thumper/thumper/display"

	_ "time/tzdata"

	"github.com/spf13/cobra"
)

// maintenance windows need zones where the system has none

// errFailed ends a command that has already shown what is wrong, with exit
// code 1. Every other error means that the command could not do its job: 2.
var errFailed = errors.New("failed")

func main() { os.Exit(run()) }

func run() int {
	switch err := rootCommand().ExecuteContext(stopOnSignal(os.Interrupt, syscall.SIGTERM)); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	default:
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, display.Printable(strings.ReplaceAll(line, "\t", "  ")))
		}
		return 2
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "thumper",
		Short:         "Hold RabbitMQ queues to their contracts, and tell the owner once",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), versionCommand())
	root.AddCommand(dlqCommand(), drillCommand())
	root.AddCommand(initCommand(), checkCommand())
	root.AddCommand(statusCommand(), silenceCommand(), acknowledgeCommand())
	root.AddCommand(testAlertCommand())
	return root
}
