// Package outbound makes the HTTP clients that Thumper calls other services
// with: every request has a deadline, no credential follows a redirect, and no
// error repeats a URL, which may be a secret.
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

// connectTimeout is short, so that a dead address fails over long before a slow reply would.
const connectTimeout = 5 * time.Second

// Client returns a client that keeps connections alive and hands redirects
// back to the caller. timeout bounds a whole request, its body included.
func Client(trust model.TLS, timeout time.Duration) (*http.Client, error) {
	config, err := TLSConfig(trust)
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
			MaxIdleConnsPerHost:    4,
			IdleConnTimeout:        50 * time.Second,
			MaxResponseHeaderBytes: 1 << 20,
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

// Limit returns a body that fails with *http.MaxBytesError past most bytes.
func Limit(body io.ReadCloser, most int64) io.ReadCloser { return http.MaxBytesReader(nil, body, most) }

// Authorize adds whichever credentials are set.
func Authorize(request *http.Request, username string, password, bearer model.Secret) {
	switch {
	case bearer != "":
		request.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	case username != "":
		request.SetBasicAuth(username, password.Reveal())
	}
}
