package web

import (
	"fmt"
	"slices"

	"github.com/thumper/thumper/model"
)

// State is a queue's or a node's condition in one word. Higher is worse.
type State uint8

// The states.
const (
	OK State = iota
	// AtRisk means that only audit rules are breached.
	AtRisk
	// Unknown means that nothing is known to be in breach, but not everything could be judged.
	Unknown
	Pending
	Warning
	Critical
)

var stateNames = [...]string{"ok", "at-risk", "unknown", "pending", "warning", "critical"}

func (s State) String() string { return stateNames[s] }

// MarshalText writes the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown state %q", text)
	}
	*s = State(i)
	return nil
}

func stateOf(t *model.TrackedFinding) State {
	switch {
	case t.State == model.Pending:
		return Pending
	case t.Severity == model.Critical:
		return Critical
	}
	return Warning
}
