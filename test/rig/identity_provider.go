package rig

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// The only client of a TokenEndpoint, and the audience that the broker expects.
const (
	ClientID     = "thumper"
	ClientSecret = "s3cret-of-the-client"
	Audience     = "rabbitmq"
)

// IdentityProvider signs tokens for RabbitMQ's OAuth 2 plugin.
type IdentityProvider struct{ key *rsa.PrivateKey }

// NewIdentityProvider makes a signing key.
func NewIdentityProvider(t testing.TB) *IdentityProvider {
	t.Helper()
	return &IdentityProvider{Must(rsa.GenerateKey(rand.Reader, 2048))(t)}
}

// BrokerOptions are for a broker that accepts the provider's tokens, and passwords too.
func (p *IdentityProvider) BrokerOptions(t testing.TB) BrokerOptions {
	t.Helper()
	public := &pem.Block{Type: "PUBLIC KEY", Bytes: Must(x509.MarshalPKIXPublicKey(p.key.Public()))(t)}
	return BrokerOptions{Plugins: []string{"rabbitmq_auth_backend_oauth2"}, Config: fmt.Sprintf(`
auth_backends.1 = internal
auth_backends.2 = rabbit_auth_backend_oauth2
auth_oauth2.resource_server_id = %s
auth_oauth2.signing_keys.test = %s
`, Audience, WriteFile(t, t.TempDir(), "key.pem", string(pem.EncodeToMemory(public))))}
}

// Token returns a new JWT. Spaces separate the scopes.
func (p *IdentityProvider) Token(audience, scopes string, lifetime time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims, _ := json.Marshal(map[string]any{ // cannot fail on text and numbers
		"sub": ClientID, "aud": audience, "scope": scopes, "exp": time.Now().Add(lifetime).Unix(), "jti": rand.Text(),
	})
	signed := encode([]byte(`{"alg":"RS256","kid":"test"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, _ := rsa.SignPKCS1v15(nil, p.key, crypto.SHA256, digest[:]) // cannot fail with this key and hash
	return signed + "." + encode(signature)
}

// TokenEndpoint grants the scopes and the audience that its client requests.
type TokenEndpoint struct {
	URL    string
	Issued atomic.Int64
	// Down makes it answer 503.
	Down atomic.Bool
}

// NewEndpoint starts a token endpoint, which stops when the test ends.
func (p *IdentityProvider) NewEndpoint(t testing.TB, lifetime time.Duration) *TokenEndpoint {
	e := new(TokenEndpoint)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch id, secret, _ := r.BasicAuth(); {
		case e.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case id != ClientID || secret != ClientSecret || r.FormValue("grant_type") != "client_credentials":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
		default:
			e.Issued.Add(1)
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`,
				p.Token(r.FormValue("audience"), r.FormValue("scope"), lifetime), lifetime.Seconds())
		}
	}))
	t.Cleanup(server.Close)
	e.URL = server.URL + "/token"
	return e
}
