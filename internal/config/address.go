package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/thumper/thumper/model"
)

// address is a URL with its credentials stored separately.
type address struct {
	url      url.URL
	username string
	password model.Secret
}

func (a address) text() string { return a.url.String() }

// base is the URL to append a path to.
func (a address) base() string { return strings.TrimRight(a.text(), "/") }

// withCredentials is for a URL that is kept as one secret.
func (a address) withCredentials() model.Secret {
	if a.username != "" || a.password != "" {
		a.url.User = url.UserPassword(a.username, a.password.Reveal())
	}
	return model.Secret(a.text())
}

// uniqueURLs lists each address once.
func uniqueURLs(addresses []address) (urls []string) {
	seen := map[string]bool{}
	for _, a := range addresses {
		if !seen[a.text()] {
			seen[a.text()], urls = true, append(urls, a.text())
		}
	}
	return urls
}

var portThenPath = regexp.MustCompile(`^[0-9]+[/?]`)

// parseAddress removes the credentials before it calls url.Parse, which would
// read the start of a password with # or / as a port, and repeat it in errors.
func parseAddress(text, scheme string) (a address, err error) {
	prefix, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	prefix = strings.ToLower(prefix)
	if prefix != scheme && prefix != scheme+"s" {
		return a, fmt.Errorf("the URL must start with %s:// or %[1]ss://", scheme)
	}
	if strings.Contains(rest, "://") && strings.ContainsAny(rest, ", ") {
		return a, errors.New("it holds several URLs; write a list, as in [a, b]")
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		username, password, _ := strings.Cut(rest[:at], ":")
		switch {
		case strings.ContainsAny(username, "/?#["): // the @ is in the path
		case portThenPath.MatchString(password):
			return a, errors.New("the URL's @ could end a password or be part of its path; " +
				"write / in a password as %2F, or @ in a path as %40")
		default:
			a.username, a.password, rest = unescape(username), model.Secret(unescape(password)), rest[at+1:]
		}
	}
	parsed, err := url.Parse(prefix + "://" + rest)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || !validPort(parsed.Port()) {
		return address{}, fmt.Errorf("the URL is malformed; write it as %s://host:port", scheme)
	}
	a.url = *parsed
	return a, nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

// unescape returns the text unchanged if it has a % that does not start an escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func parseHTTP(text string) (address, error) { return parseAddress(text, "http") }

// parseLink reads a base URL that is shown to people.
func parseLink(text string) (string, error) {
	a, err := parseHTTP(text)
	if a.username != "" || a.password != "" {
		return "", errors.New("this URL is shown to people, so it must have no credentials")
	}
	a.url.RawQuery, a.url.Fragment = "", ""
	return a.base(), err
}

// parseManagement accepts an address that was copied from a browser or a curl command.
func parseManagement(text string) (address, error) {
	a, err := parseHTTP(text)
	if err != nil && strings.HasPrefix(strings.ToLower(text), "amqp") {
		return a, errors.New("this is an AMQP address; the management API's looks like http://host:15672")
	}
	path := strings.TrimSuffix(strings.TrimRight(a.url.Path, "/"), "/api/overview")
	path = strings.TrimRight(strings.TrimSuffix(path, "/api"), "/")
	a.url = url.URL{Scheme: a.url.Scheme, Host: a.url.Host, Path: path}
	return a, err
}

func parseMetrics(text string) (address, error) {
	a, err := parseHTTP(text)
	if a.url.Path == "" {
		a.url.Path = "/metrics"
	}
	return a, err
}

// parsePlugin accepts an address with any of the plugin's paths. For off, it returns the zero address.
func parsePlugin(text string) (address, error) {
	if isOff(text) {
		return address{}, nil
	}
	a, err := parseHTTP(text)
	path := pluginPath.ReplaceAllString(a.url.Path, "")
	a.url = url.URL{Scheme: a.url.Scheme, Host: a.url.Host, Path: path}
	return a, err
}

var pluginPath = regexp.MustCompile(`(/metrics(/detailed|/per-object)?)?/*$`)

// parseAMQP drops the vhost, because each connection is opened to the vhost of its queues.
func parseAMQP(text string) (address, error) {
	a, err := parseAddress(text, "amqp")
	if a.url.RawQuery != "" {
		return a, errors.New("an AMQP address takes no parameters; certificates go under tls")
	}
	a.url = url.URL{Scheme: a.url.Scheme, Host: a.url.Host}
	return a, err
}
