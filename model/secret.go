package model

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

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

// Config builds the client configuration.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key.Reveal()))
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
