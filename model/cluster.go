package model

import (
	"strings"
	"time"
)

// Cluster is a RabbitMQ cluster to watch.
type Cluster struct {
	Name string
	// URLs are management API bases, without credentials, a trailing slash or /api.
	URLs []string
	// AMQP are amqp:// or amqps:// addresses without credentials or a vhost.
	AMQP     []string
	Username string
	Password Secret
	Token    TokenLogin
	TLS      TLS
	Plugin   Plugin
	Tools    Tools
	// Vhosts limits what is watched. Other vhosts are not judged, and raise no blind finding.
	Vhosts Globs
	// Interval and TopologyInterval are the shortest periods of the sweep and the topology source.
	Interval         time.Duration
	TopologyInterval time.Duration
	// Timeout bounds one request.
	Timeout time.Duration
	// UIURL is where people open the management UI; it defaults to the first URL.
	UIURL string
}

// UsesToken reports whether the cluster logs in with a token. Then Username and Password are empty.
func (c Cluster) UsesToken() bool { return c.Token != TokenLogin{} }

// Tools is a second login, which is used only for an action on dead letters that a person has asked for.
type Tools struct {
	// Username is empty if the actions are off.
	Username string
	Password Secret
	// Server is where people reach them, for the command in an alert. It is empty without an external URL.
	Server string
}

// TokenLogin says where a cluster's access token comes from. At most one field is set.
type TokenLogin struct {
	Bearer Secret
	// BearerFile is the path of a file that holds the current token.
	BearerFile string
	OAuth2     *OAuth2
}

// OAuth2 are the settings of the client credentials grant.
type OAuth2 struct {
	TokenURL, ClientID string
	ClientSecret       Secret
	Scopes             []string
	// Params are further form parameters of the request for a token.
	Params map[string]string
	TLS    TLS
}

// IsToken reports whether text can be sent as a bearer token: it is printable ASCII, without spaces.
func IsToken(text Secret) bool {
	return text != "" && !strings.ContainsFunc(text.Reveal(), func(r rune) bool { return r <= ' ' || r > '~' })
}

// Plugin says how to reach the broker's Prometheus plugin. The zero value finds it, and sends no credentials.
type Plugin struct {
	Off bool
	// URLs are bases, without credentials, a trailing slash or /metrics.
	URLs        []string
	Username    string
	Password    Secret
	BearerToken Secret
	TLS         TLS
}

// TLS is the CA and client certificate of a connection. It holds PEM text, not paths,
// so a renewed certificate counts as a change of the config.
type TLS struct {
	CA                 string
	Cert               string
	Key                Secret
	ServerName         string
	InsecureSkipVerify bool
}
