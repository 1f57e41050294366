// Package model holds the data types that all other packages share: what was observed (Snapshot, Topology),
// what was promised (Contract), what that means for a queue (Profile), what is wrong (Finding, Incident) and
// what is shown (Report). It imports no other package of Thumper and does no I/O.
//
// Once a value has been passed to another package, it is never changed again.
package model
