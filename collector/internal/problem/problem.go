// Package problem turns the errors that all sources share into a model.Problem,
// which gives a reason and a fix, and holds no secret.
package problem

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// maxQuotedBytes bounds text from outside in a message.
const maxQuotedBytes = 300

// New returns a problem whose reason is formatted.
func New(fix, format string, args ...any) *model.Problem {
	return &model.Problem{Reason: fmt.Sprintf(format, args...), Fix: fix}
}

// From returns the Problem in err, or makes one from err's text. It returns nil for nil.
func From(err error) *model.Problem {
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*model.Problem](err); ok {
		return problem
	}
	return &model.Problem{Reason: Quote(err.Error())}
}

// WrongPassword is the problem of a login that the broker refused.
func WrongPassword(user string) *model.Problem {
	if user == "" {
		return New("Set username and password, or put them in the URL: http://user:password@host:15672",
			"the broker requires a username and a password")
	}
	return New("Check username and password; to try them, run: rabbitmqctl authenticate_user "+display.ShellQuote(user),
		"the broker refused the password of user %q, or has no such user", user)
}

// TLS explains err if it came from a TLS handshake, and returns nil otherwise.
func TLS(address string, err error) *model.Problem {
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	var fix string
	switch {
	case unknownCA:
		fix = "Set tls.ca_file to the certificate of the CA that signed the broker's certificate"
	case wrongName:
		fix = "Use a host name that the certificate lists, or set tls.server_name to one"
	case unverified:
		fix = "Renew the broker's certificate, or check this machine's clock and tls.ca_file"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		fix = "That port does not use TLS: use the TLS port, or a URL without the s in its scheme"
	case strings.Contains(err.Error(), "remote error: tls:"): // TLS alerts have no exported type.
		fix = "If the broker requires a client certificate, set tls.cert_file and tls.key_file to one that its CA signed"
	default:
		return nil
	}
	return New(fix, "TLS with %s failed: %s", address, NetworkCause(err))
}

// IsTimeout reports whether err is a timeout of the network or of a context.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

// NetworkCause is err's text without the local port, which would make each failure look new.
func NetworkCause(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Err != nil {
		err = op.Err
	}
	return Quote(err.Error())
}

// credentials matches them in a URI, in its query, and in an Erlang record of connection parameters.
var credentials = regexp.MustCompile(`(?is)(://)[^\s"]*@|(password=)[^\s"&]*|(amqp_params_\w+).*`)

// Quote makes text from outside safe to show: on one line, short, and without credentials.
func Quote(text string) string {
	text = strings.Join(strings.Fields(credentials.ReplaceAllString(text, "$1$2$3")), " ")
	return display.Printable(display.Clip(text, maxQuotedBytes))
}

// URL is an address without its user and its query, which could be secrets.
func URL(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }
