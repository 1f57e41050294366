package model

// Secret is text that must not appear in a log, an error, a metric or a page.
// It prints as a placeholder in every format. Only Reveal returns the text.
type Secret string

const hidden = "<secret>"

// Reveal returns the secret's text, for the request that needs it.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return hidden }

// GoString hides the secret from %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the secret from JSON, YAML and structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }
