package apps

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/dustin/go-humanize"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

// request is one GET, with the app's credentials and within its limits.
type request struct {
	app    *model.App
	client *http.Client
	url    *url.URL
	// host is the Host header, if it differs from the URL's.
	host   string
	accept string
}

// get passes the body of a 200 to parse.
func get[T any](ctx context.Context, r request, parse func(io.Reader) (T, error)) (result T, _ *model.Problem) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url.String(), nil)
	if err != nil {
		return result, r.explain(err)
	}
	req.Host, req.Header = cmp.Or(r.host, req.Host), http.Header{"Accept": {r.accept}, "User-Agent": {"thumper"}}
	outbound.Authorize(req, r.app.Username, r.app.Password, r.app.BearerToken)
	reply, err := r.client.Do(req)
	if err != nil {
		return result, r.explain(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return result, statusProblem(reply.StatusCode)
	}
	if result, err = parse(outbound.Limit(reply.Body, maxBodyBytes)); err != nil {
		return result, r.explain(err)
	}
	return result, nil
}

func statusProblem(status int) *model.Problem {
	fix := "Read its log."
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		fix = "Check the app's username and password, or its bearer_token, in the config."
	case status == http.StatusNotFound:
		fix = "Check the URL's path. Spring Boot serves its metrics at /actuator/prometheus."
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		fix = "Redirects are not followed; put the final address in the config."
	}
	return problem.New(fix, "it answered %d %s", status, http.StatusText(status))
}

func (r request) explain(err error) *model.Problem {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	fix := "Check that it is running, and that its address in the config is correct."
	switch {
	case tooLarge:
		return problem.New("Export fewer series.", "its reply exceeds the limit of %s", humanize.IBytes(maxBodyBytes))
	case problem.IsTimeout(err):
		return problem.New("Check that it is running and can be reached, or raise the app's timeout.",
			"no answer within %s", display.Duration(r.app.Timeout))
	case errors.Is(err, errTooManySeries):
		fix = "Keep generated queue names and routing keys out of the app's labels."
	case untrusted:
		fix = "Set the app's tls.ca_file or tls.server_name."
	}
	return problem.New(fix, "%v", outbound.WithoutURL(err))
}
