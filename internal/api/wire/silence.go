package wire

import (
	"time"

	"github.com/thumper/thumper/model"
)

// SilenceRequest asks for a silence. It needs something to match, a reason, and For or Ends.
type SilenceRequest struct {
	Owners  []string `json:"owners,omitempty"`
	Queues  []string `json:"queues,omitempty"`
	Rules   []string `json:"rules,omitempty"`
	Cluster []string `json:"cluster,omitempty"`
	Vhost   []string `json:"vhost,omitempty"`
	// Subject is an open incident's key.
	Subject string `json:"subject,omitempty"`

	Reason string    `json:"reason"`
	By     string    `json:"by,omitempty"`
	For    string    `json:"for,omitempty"`
	Starts time.Time `json:"starts,omitzero"`
	Ends   time.Time `json:"ends,omitzero"`
}

// SilenceReply is a new silence, with the number of current findings that it matches.
type SilenceReply struct {
	Silence model.Silence `json:"silence"`
	Matches int           `json:"matches"`
}
