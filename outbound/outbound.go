// Package outbound makes the HTTP clients for calls to other services. Every request has a deadline,
// redirects are not followed, and errors do not contain the URL, which may be a secret.
package outbound

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/thumper/thumper/model"
)

const (
	// connectTimeout is short, so that the caller can soon try the next address.
	connectTimeout = 5 * time.Second
	idleTimeout    = 50 * time.Second
	maxIdlePerHost = 4
	maxHeaderBytes = 1 << 20
)

// Client returns a client that keeps connections alive and returns redirects to the caller,
// so that credentials never go to another host. timeout limits a whole request, including its body.
func Client(tlsSettings model.TLS, timeout time.Duration) (*http.Client, error) {
	config, err := TLSConfig(tlsSettings)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:        config,
			TLSHandshakeTimeout:    connectTimeout,
			MaxIdleConnsPerHost:    maxIdlePerHost,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
	}, nil
}

// WithoutURL strips the URL that net/http puts in its errors.
func WithoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// Limit returns a body that fails with *http.MaxBytesError after maxBytes.
func Limit(body io.ReadCloser, maxBytes int64) io.ReadCloser {
	return http.MaxBytesReader(nil, body, maxBytes)
}

// Authorize adds the bearer token if there is one, and otherwise the username and password.
func Authorize(request *http.Request, username string, password, bearer model.Secret) {
	switch {
	case bearer != "":
		request.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	case username != "":
		request.SetBasicAuth(username, password.Reveal())
	}
}
