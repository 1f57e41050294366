package model

import "encoding/json"

// Maybe is a value that can be absent. The zero Maybe is absent, so a field
// that was never set reads as unknown, never as 0.
type Maybe[T comparable] struct {
	Value T
	Known bool
}

// Some wraps a known value.
func Some[T comparable](value T) Maybe[T] { return Maybe[T]{Value: value, Known: true} }

// Or returns the value, or fallback if there is none.
func (m Maybe[T]) Or(fallback T) T {
	if m.Known {
		return m.Value
	}
	return fallback
}

// Is reports whether the value is known and equals value.
func (m Maybe[T]) Is(value T) bool { return m.Known && m.Value == value }

// MarshalJSON writes null for an absent value.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads null, and a value of any other type than T, as absent:
// the broker sends [], "" or "unknown" for values that it does not know.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	*m = Maybe[T]{}
	var value T
	if string(data) != "null" && json.Unmarshal(data, &value) == nil {
		*m = Some(value)
	}
	return nil
}

// Count is a number that the broker may not have reported.
type Count = Maybe[int64]
