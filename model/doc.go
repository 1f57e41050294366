// Package model holds the words that every other package shares: what was
// observed (Snapshot, Topology), what was promised (Contract), what that means
// for a queue (Profile), what is wrong (Finding, Incident) and what is shown
// (Report). It imports nothing of Thumper's and does no I/O.
//
// A value that has been handed to another package is never changed again.
package model
