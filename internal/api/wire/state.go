package wire

import (
	"fmt"
	"slices"
)

// State is a queue's or a node's condition in one word. Higher is worse.
type State uint8

// The states.
const (
	OK State = iota
	// AtRisk means that only audit rules are breached.
	AtRisk
	// Unknown means that no breach is known, but not everything could be judged.
	Unknown
	Pending
	Info
	Warning
	Critical
)

// StateNames is indexed by State.
var StateNames = [...]string{"ok", "at-risk", "unknown", "pending", "info", "warning", "critical"}

func (s State) String() string { return StateNames[s] }

// MarshalText writes the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(StateNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown state %q", text)
	}
	*s = State(i)
	return nil
}
