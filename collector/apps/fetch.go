package apps

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// request is one GET, with the app's credentials and within its limits.
type request struct {
	app    *model.App
	client *http.Client
	url    string
	// host is the Host header, where it differs from the URL's.
	host   string
	accept string
}

// get hands a 200's body to parse.
func (r request) get(ctx context.Context, parse func(io.Reader) error) *model.Problem {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return r.explain(err)
	}
	if r.host != "" {
		req.Host = r.host
	}
	req.Header.Set("Accept", r.accept)
	req.Header.Set("User-Agent", "thumper")
	outbound.Authorize(req, r.app.Username, r.app.Password, r.app.BearerToken)
	reply, err := r.client.Do(req)
	if err != nil {
		return r.explain(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return refusal(reply.StatusCode)
	}
	if err := parse(outbound.Limit(reply.Body, maxBody)); err != nil {
		return r.explain(err)
	}
	return nil
}

func refusal(status int) *model.Problem {
	problem := &model.Problem{Reason: "it answered " + strconv.Itoa(status) + " " + http.StatusText(status), Fix: "Look at its log."}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		problem.Fix = "Check the app's username and password, or its bearer_token, in the config."
	case status == http.StatusNotFound:
		problem.Fix = "Check the URL's path. Spring Boot serves its metrics at /actuator/prometheus."
	case status >= 300 && status < 400:
		problem.Fix = "Redirects are not followed; put the final address in the config."
	}
	return problem
}

func (r request) explain(err error) *model.Problem {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, failed := errors.AsType[net.Error](err)
	switch {
	case tooLarge:
		return &model.Problem{Reason: "its reply passes the limit of 32 MiB", Fix: "Export fewer series."}
	case errors.Is(err, errTooManySeries):
		return &model.Problem{Reason: err.Error(), Fix: "Keep generated queue names and routing keys out of the app's labels."}
	case failed && network.Timeout():
		return &model.Problem{Reason: "no answer within " + display.Duration(r.app.Timeout), Fix: "Check that it is running and can be reached, or raise the app's timeout."}
	case untrusted:
		return &model.Problem{Reason: outbound.WithoutURL(err).Error(), Fix: "Set the app's tls.ca_file or tls.server_name."}
	}
	return &model.Problem{Reason: outbound.WithoutURL(err).Error(), Fix: "Check that it is running, and that the config has its address right."}
}

// shown is a URL without its query, which may hold a token.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }
