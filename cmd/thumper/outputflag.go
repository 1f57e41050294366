package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/terminal"
)

// outputFlag is the --output flag of the commands that print text or JSON.
type outputFlag string

func (f *outputFlag) register(cmd *cobra.Command) {
	*f = "text"
	cmd.Flags().VarP(f, "output", "o", "text or json")
}

func (f *outputFlag) String() string { return string(*f) }
func (f *outputFlag) Type() string   { return "format" }

func (f *outputFlag) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = outputFlag(value)
	return nil
}

func (f *outputFlag) print(out io.Writer, answer any, text string) error {
	if *f == "json" {
		encoded, err := json.MarshalIndent(answer, "", "  ")
		if err != nil {
			return err
		}
		text = terminal.JSON(encoded) + "\n"
	}
	_, err := fmt.Fprint(out, text)
	return err
}
