// Package token provides the access token of a cluster that logs in with OAuth 2. The token comes from the
// config, from a file or from a token endpoint. The package also words the advice about tokens and scopes.
package token

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/retry"
)

var (
	// failureBackoff is the time until the next attempt to get a token, after one has failed.
	failureBackoff = retry.Backoff{Min: time.Second, Max: 30 * time.Second}
	// refusalBackoff is the least age at which a token is replaced because the broker refused a request.
	refusalBackoff = retry.Backoff{Min: time.Second, Max: 5 * time.Minute}
)

// Source holds one cluster's token, and renews it before it expires. It is safe for concurrent use.
// A nil Source is for a cluster that logs in with a password.
type Source struct {
	login    model.TokenLogin
	endpoint *endpoint

	mu      sync.Mutex
	current accessToken
	// renewing is closed when the renewal in progress ends. It is nil if there is none.
	renewing chan struct{}
	// problem is why the last renewal failed, and failures is how many failed in a row.
	problem  *model.Problem
	failures int
	// refusals counts the tokens in a row with which the broker refused a request.
	refusals int
}

// sources holds the latest Source of each cluster by name, so that the management client
// and all AMQP connections share one token, and a reload of the config keeps it.
var sources = struct {
	sync.Mutex
	byCluster map[string]*Source
}{byCluster: map[string]*Source{}}

// SourceOf returns the cluster's Source, or nil if it logs in with a password. It makes no request.
func SourceOf(cluster model.Cluster) (*Source, error) {
	if !cluster.UsesToken() {
		return nil, nil
	}
	sources.Lock()
	defer sources.Unlock()
	s := sources.byCluster[cluster.Name]
	if s != nil && reflect.DeepEqual(s.login, cluster.Token) {
		return s, nil
	}
	s = &Source{login: cluster.Token}
	if settings := cluster.Token.OAuth2; settings != nil {
		var err error
		if s.endpoint, err = newEndpoint(*settings); err != nil {
			return nil, err
		}
	}
	sources.byCluster[cluster.Name] = s
	return s, nil
}

// Token returns a token that has not expired, or "" for a nil Source. It starts a renewal when one is due.
// It waits for the renewal only if it has no token to return and no earlier failure to report.
func (s *Source) Token(ctx context.Context) (model.Secret, *model.Problem) {
	if s == nil {
		return "", nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.renewing == nil && !time.Now().Before(s.current.renewAt) {
		s.renewing = make(chan struct{})
		go s.renew()
	}
	if renewing := s.renewing; renewing != nil && !s.current.usable() && s.problem == nil {
		s.mu.Unlock()
		select {
		case <-renewing:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	switch {
	case s.current.usable():
		return s.current.text, nil
	case s.problem != nil:
		return "", s.problem
	case s.endpoint != nil:
		return "", s.endpoint.timedOut()
	}
	return "", s.expired(s.current)
}

func (s *Source) renew() {
	next, failure := s.obtain()
	if failure == nil && !next.usable() {
		failure = s.expired(next)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.renewing)
	s.renewing, s.problem = nil, failure
	switch {
	case failure == nil:
		if !s.current.refused {
			s.refusals = 0
		}
		s.current, s.failures = next, 0
	case s.endpoint == nil:
		s.current.renewAt = time.Now().Add(filePeriod)
	default:
		s.failures++
		s.current.renewAt = time.Now().Add(failureBackoff.Delay(s.failures))
	}
}

func (s *Source) obtain() (accessToken, *model.Problem) {
	switch {
	case s.endpoint != nil:
		return s.endpoint.request()
	case s.login.BearerFile != "":
		return readFile(s.login.BearerFile)
	}
	return bearerToken(s.login.Bearer), nil
}

// RenewEarly is called when the broker has refused a request with this token. A new
// token may work, because the signing key or the client's scopes may have changed.
func (s *Source) RenewEarly(refused model.Secret) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused != s.current.text || s.current.refused {
		return
	}
	s.current.refused = true
	s.refusals++
	if early := s.current.obtained.Add(refusalBackoff.Delay(s.refusals)); early.Before(s.current.renewAt) {
		s.current.renewAt = early
	}
}
