package model

import (
	"fmt"
	"slices"
)

// These methods let the ledger keep what a newer version has written. See store.Usable and store.Identified.

// Usable is false if no rule is left, because the silence would then match every rule.
func (s *Silence) Usable() bool { return len(s.Rules) > 0 }

// Usable is false if no finding is left, or if the incident is open and no open finding is left.
func (i *Incident) Usable() bool {
	return slices.ContainsFunc(i.Findings, func(f TrackedFinding) bool { return !i.Open() || f.Ended.IsZero() })
}

// LedgerID identifies the finding within its subject.
func (f *Finding) LedgerID() string {
	return ledgerID(f.Rule.String(), f.Queue, f.Node, f.Part, f.Owner)
}

// LedgerID identifies the subject.
func (s Subject) LedgerID() string { return s.Key() }

// LedgerID identifies the queue.
func (p *Progress) LedgerID() string { return ledgerID(p.Queue.Vhost, p.Queue.Name) }

// LedgerID identifies the queue.
func (b *Baseline) LedgerID() string { return ledgerID(b.Queue.Vhost, b.Queue.Name) }

// LedgerID identifies the channel.
func (c HoldingChannel) LedgerID() string { return c.Name }

// LedgerID identifies the time of arrival.
func (w Waiting) LedgerID() string { return fmt.Sprint(w.At) }

// LedgerID identifies the source and the reason.
func (d Deaths) LedgerID() string { return ledgerID(d.Source, d.Reason) }

// LedgerID identifies the loss within its queue.
func (l Loss) LedgerID() string { return fmt.Sprint(l.Cause, l.From.UnixNano()) }

func ledgerID(parts ...string) string { return fmt.Sprintf("%q", parts) }
