package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thumper/thumper/internal/api/client"
	"github.com/thumper/thumper/internal/dlq"
	"github.com/thumper/thumper/internal/dlq/jobs"
)

func dlqDiscardCommand() *cobra.Command {
	var (
		c    queueCommand
		path string
	)
	cmd := &cobra.Command{
		Use:   "discard QUEUE",
		Short: "Save dead letters to a file, and remove them from the queue; a dry run without --yes",
		Long: `Save each dead letter to a new file, and then remove it from the queue.
thumper dlq replay --from undoes that. Without --yes, show what would be removed.

Exit codes:
  0  every picked message was removed
  1  not all could be read
  2  the discard was refused, or ended with an error`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not select more messages.
			if f := &c.request.Filter; cmd.Flags().Changed("older-than") && f.OlderThan == 0 || slices.Contains(f.IDs, "") {
				return errors.New("--older-than is zero or --id is empty; give it a value, or leave it out")
			}
			if err := c.prepare(cmd, jobs.Discard, args[0]); err != nil {
				return err
			}
			result, err := c.discard(cmd, path)
			d := result.Discarded
			if d == nil {
				return err
			}
			text := d.Text()
			if d.Saved != "" {
				text += d.UndoText(c.flags)
			}
			return cmp.Or(errors.Join(err, c.format.print(cmd.OutOrStdout(), d, text)), exitError(result))
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVarP(&c.request.Yes, "yes", "y", false, "really remove the messages")
	cmd.Flags().StringVarP(&path, "file", "f", "", "new file for the messages (default one in ~/.local/state/thumper)")
	return cmd
}

// discard sets the result's Saved to the local file, if that has every message that was removed.
func (c *queueCommand) discard(cmd *cobra.Command, path string) (jobs.Result, error) {
	if !c.request.Yes {
		return c.run(cmd, jobs.Discard, jobs.Files{})
	}
	file, err := createDiscardFile(path)
	if err != nil {
		return jobs.Result{}, err
	}
	if c.api != nil {
		remove(file) // only its name is needed
		return c.discardInServer(cmd, file.Name())
	}
	defer file.Close()
	dlq.SyncDirectory(file)
	if path == "" { // after a kill, nothing else would name it
		c.bar.Say("Saving the messages in " + file.Name())
	}
	result, err := c.run(cmd, jobs.Discard, jobs.Files{Saved: file})
	if d := result.Discarded; d != nil && d.Discarded > 0 {
		d.Saved = file.Name()
	} else {
		remove(file)
	}
	return result, err
}

func createDiscardFile(path string) (file *os.File, err error) {
	if path == "" {
		file, err = dlq.NewStateFile("", "discarded")
	} else {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, existsError(path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot save the messages: %w; name a place with --file", err)
	}
	return file, nil
}

// discardInServer keeps a local copy. The server saves each message before it removes it, and the copy can come later.
func (c *queueCommand) discardInServer(cmd *cobra.Command, path string) (jobs.Result, error) {
	file, err := createPending(path)
	if err != nil {
		return jobs.Result{}, err
	}
	defer remove(file.File)
	result, err := c.run(cmd, jobs.Discard, jobs.Files{Saved: file})
	d, jobID := result.Discarded, ""
	if d != nil {
		jobID, d.Saved = d.Saved, ""
	}
	if lost, ok := errors.AsType[*client.LostOutputError](err); ok {
		jobID = lost.JobID
	} else if jobID == "" { // nothing was removed
		return result, err
	} else if saved, keepErr := file.keep(true); keepErr != nil {
		err = errors.Join(err, keepErr)
	} else {
		d.Saved = saved
		return result, err
	}
	if !isEmpty(file.File) {
		if part, err := file.keep(false); err == nil {
			c.bar.Say("The messages that were received are in " + part)
		}
	}
	return result, fmt.Errorf("%w\nThe server has saved every message that it removed. Download them, with your token, "+
		"from %s", err, c.api.DiscardedURL(jobID))
}
