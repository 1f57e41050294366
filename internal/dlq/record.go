package dlq

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/dlq/jsonl"
)

// recordLine is a line of a replay's record. A digest stands for the body.
type recordLine struct {
	At         time.Time         `json:"at"`
	Cluster    string            `json:"cluster"`
	Vhost      string            `json:"vhost"`
	From       string            `json:"from"`
	To         string            `json:"to"`
	RoutingKey jsonl.ShortString `json:"routing_key"`
	MessageID  jsonl.ShortString `json:"message_id,omitzero"`
	Reason     string            `json:"reason"`
	Replays    int64             `json:"replays"`
	BodySHA256 string            `json:"body_sha256"`
}

func (r *replayer) record(moved []sentMessage) error {
	if r.options.Record == nil || len(moved) == 0 {
		return nil
	}
	var lines bytes.Buffer
	now := time.Now().UTC()
	for _, s := range moved {
		digest, replays := sha256.Sum256(s.Body), s.Replays()
		if !r.restores() {
			replays++
		}
		line, err := jsonl.Encode(&recordLine{
			At: now, Cluster: r.Cluster.Name, Vhost: r.ID.Vhost, From: r.ID.Name, To: s.to.name,
			RoutingKey: jsonl.ShortString(s.origin.RoutingKey), MessageID: jsonl.ShortString(s.MessageId),
			Reason: s.origin.Reason, Replays: replays, BodySHA256: hex.EncodeToString(digest[:]),
		})
		if err != nil {
			return err
		}
		lines.WriteString(line + "\n")
	}
	if _, err := r.options.Record.Write(lines.Bytes()); err != nil {
		return fmt.Errorf("writing the record: %w", err)
	}
	return nil
}

// OpenRecord opens a record for appending, or for "" creates one in the state directory.
func OpenRecord(path string) (*os.File, error) {
	if path == "" {
		return NewStateFile("", "replay")
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// RescueToFile returns an Options.Rescue that writes an export in dir, as NewStateFile does, and says where.
func RescueToFile(dir string, say func(string)) func(*Message) {
	var file *os.File // open until the program ends
	return func(m *Message) {
		var err error
		if file == nil {
			if file, err = NewStateFile(dir, "rescued"); err == nil {
				say("The broker may delete messages that were on their last delivery. " +
					"Copies for replay --from are in " + file.Name())
			}
		}
		if err == nil {
			err = errors.Join(writeLine(file, m), file.Sync())
		}
		if err != nil {
			say("Could not save a message that was on its last delivery: " + err.Error())
		}
	}
}

// NewStateFile creates a file that only the user can read, named for kind and
// the time, in dir or for "" in the state directory.
func NewStateFile(dir, kind string) (_ *os.File, err error) {
	if dir == "" {
		if dir, err = config.StateDir(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, kind+"-"+time.Now().UTC().Format("20060102T150405Z")+"-*.jsonl")
}
