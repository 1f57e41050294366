package model

// Secret is text that must reach no log, error, metric or page. It prints as
// a placeholder however it is formatted; only Reveal gives the text.
type Secret string

const hidden = "<secret>"

// Reveal returns the secret's text, for the request that needs it.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return hidden }

// GoString hides the secret from %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the secret from JSON, YAML and structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// TLS says whom to trust and who we are. It holds PEM text, not paths, so a
// renewed certificate makes a config differ from the last.
type TLS struct {
	CA                 string
	Cert               string
	Key                Secret
	ServerName         string
	InsecureSkipVerify bool
}
