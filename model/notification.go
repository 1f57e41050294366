package model

import "time"

// Notification is a post that was sent, or only logged because the owner has no receiver.
type Notification struct {
	At    time.Time `json:"at"`
	Owner string    `json:"owner"`
	// Receiver is "" for the log.
	Receiver ReceiverKind `json:"receiver"`
	Kind     string       `json:"kind"`
	Severity Severity     `json:"severity"`
	// Subjects are the first 50 subjects in the post.
	Subjects []Subject `json:"subjects"`
	// Text is the message as plain text.
	Text    string `json:"text"`
	Mention bool   `json:"mention,omitempty"`
	// Incidents are the IDs of the first 50 incidents in the post.
	Incidents []string `json:"incidents,omitempty"`
}

// NotifierStatus is the state of notification delivery.
type NotifierStatus struct {
	// Leader is false on a replica while another replica sends the notifications.
	Leader bool `json:"leader"`
	// LedgerProblem says why the ledger is only in memory.
	LedgerProblem string `json:"ledger_problem,omitempty"`
	LedgerEntries int    `json:"ledger_entries"`
	// HistoryProblem says why the history cannot be saved.
	HistoryProblem string           `json:"history_problem,omitempty"`
	Receivers      []ReceiverStatus `json:"receivers"`
	// Silences are the current and future silences, including open maintenance windows.
	Silences []Silence `json:"silences"`
}

// ReceiverStatus is the delivery state of one receiver of one owner.
type ReceiverStatus struct {
	Owner string       `json:"owner"`
	Kind  ReceiverKind `json:"kind"`
	Sent  int64        `json:"sent"`
	// Failed counts failed attempts. Pending counts the incidents that have not been sent yet.
	Failed  int64 `json:"failed"`
	Pending int   `json:"owed"`
	// Problem is the latest attempt's error, if it failed.
	Problem  string    `json:"problem,omitempty"`
	LastSent time.Time `json:"last_sent,omitzero"`
}
