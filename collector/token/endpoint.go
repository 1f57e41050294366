package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/outbound"
)

const (
	requestTimeout = 10 * time.Second
	// assumedLifetime decides when to renew a token whose expiry is not known.
	assumedLifetime = 10 * time.Minute
)

// endpoint gets tokens with the client credentials grant.
type endpoint struct {
	config *clientcredentials.Config
	client *http.Client
	// address is the URL for messages.
	address string
}

func newEndpoint(settings model.OAuth2) (*endpoint, error) {
	address, err := url.Parse(settings.TokenURL)
	if err != nil {
		return nil, errors.New("oauth2: token_url is not a URL")
	}
	client, err := outbound.Client(settings.TLS, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("oauth2: %w", err)
	}
	config := &clientcredentials.Config{
		TokenURL: settings.TokenURL, ClientID: settings.ClientID, ClientSecret: settings.ClientSecret.Reveal(),
		Scopes: settings.Scopes, EndpointParams: url.Values{},
	}
	for name, value := range settings.Params {
		config.EndpointParams.Set(name, value)
	}
	if settings.ClientSecret == "" { // The client certificate authenticates the client (RFC 8705).
		config.AuthStyle = oauth2.AuthStyleInParams
	}
	return &endpoint{config: config, client: client, address: problem.URL(address)}, nil
}

// request gets a new token. It is due for renewal after half of its
// lifetime, so the endpoint can fail for the other half without any effect.
func (e *endpoint) request() (accessToken, *model.Problem) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	reply, err := e.config.Token(context.WithValue(ctx, oauth2.HTTPClient, e.client))
	if err != nil {
		return accessToken{}, e.explain(cmp.Or(ctx.Err(), err))
	}
	t := accessToken{text: model.Secret(reply.AccessToken), obtained: time.Now(), expires: reply.Expiry}
	if !model.IsToken(t.text) {
		return accessToken{}, e.noToken()
	}
	if t.expires.IsZero() { // expires_in comes first, because it does not depend on this machine's clock.
		t.expires = expiryClaim(t.text)
	}
	lifetime := assumedLifetime
	if !t.expires.IsZero() {
		lifetime = t.expires.Sub(t.obtained)
	}
	t.renewAt = t.obtained.Add(lifetime / 2)
	// Without the monotonic reading, the time that a machine was suspended counts too.
	t.renewAt, t.expires = t.renewAt.Round(0), t.expires.Round(0)
	return t, nil
}

const (
	checkURL      = "Check that oauth2.token_url is the token_endpoint of the identity provider"
	checkProvider = "Check that the identity provider is up, and that oauth2.token_url can be reached from this machine"
	checkClient   = "Check oauth2.client_id and oauth2.client_secret"
	allowGrant    = "Allow the client credentials grant for this client at the identity provider"
	checkParams   = "Check oauth2.scopes and oauth2.params; some identity providers require an audience or a resource"
)

// fixByErrorCode has the error codes of RFC 6749 and RFC 8707. No other
// text of a reply is shown, because it may repeat the client secret.
var fixByErrorCode = map[string]string{
	"invalid_client":         checkClient,
	"invalid_grant":          checkClient,
	"unauthorized_client":    checkClient + ". " + allowGrant,
	"access_denied":          checkClient + ". " + allowGrant,
	"unsupported_grant_type": allowGrant,
	"invalid_scope":          "Allow oauth2.scopes for this client at the identity provider, or correct them",
	"invalid_request":        checkParams,
	"invalid_target":         checkParams,
}

func (e *endpoint) explain(err error) *model.Problem {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return e.refused(refusal.Response.StatusCode, refusal.ErrorCode)
	}
	if problem.IsTimeout(err) {
		return e.timedOut()
	}
	network, ok := errors.AsType[*url.Error](err)
	if !ok {
		return e.noToken()
	}
	if handshake := problem.TLS("the token endpoint "+e.address, network.Err); handshake != nil {
		handshake.Fix = "Check the scheme and the port of oauth2.token_url. " +
			"For a private CA or a client certificate, set oauth2.tls; the cluster's tls is not used here"
		return handshake
	}
	return problem.New(checkProvider, "cannot reach the token endpoint %s: %s",
		e.address, problem.NetworkCause(network.Err))
}

func (e *endpoint) refused(status int, code string) *model.Problem {
	if fix, known := fixByErrorCode[code]; known {
		return problem.New(fix, "the token endpoint %s refused client %q: %s", e.address, e.config.ClientID, code)
	}
	p := problem.New(checkURL, "the token endpoint %s answered %d %s", e.address, status, http.StatusText(status))
	switch {
	case status < http.StatusMultipleChoices:
		return e.noToken()
	case status < http.StatusBadRequest:
		p.Fix = "Thumper sends no secret after a redirect. " + checkURL
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		p.Fix = checkClient
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		p.Fix = "Read the identity provider's log; Thumper will try again"
	}
	return p
}

func (e *endpoint) timedOut() *model.Problem {
	return problem.New(checkProvider, "the token endpoint %s did not answer in time", e.address)
}

func (e *endpoint) noToken() *model.Problem {
	return problem.New(checkURL, "the reply from the token endpoint %s holds no access token", e.address)
}
