package model

import "time"

// Cluster is a RabbitMQ cluster to watch.
type Cluster struct {
	Name string
	// URLs are management API bases, without credentials, a trailing slash or /api.
	URLs []string
	// AMQP are amqp:// or amqps:// addresses without credentials or a vhost.
	AMQP     []string
	Username string
	Password Secret
	TLS      TLS
	// Vhosts limits what is watched. The others are neither judged nor blind.
	Vhosts Globs
	// Interval and TopologyInterval are the shortest periods of their lanes.
	Interval         time.Duration
	TopologyInterval time.Duration
	// Timeout bounds one request.
	Timeout time.Duration
	// UIURL is where people open the management UI; it defaults to the first URL.
	UIURL string
}

// App is an application whose metrics tell what the broker cannot.
type App struct {
	Name    string
	Cluster string
	// Vhost applies to series that name none. Empty means the only vhost that has the queue.
	Vhost string
	// Replicas come from URLs, from every address that the host of each DNS URL
	// resolves to, or from the series that Prometheus holds.
	URLs       []string
	DNS        []string
	Prometheus *PrometheusQuery

	Username    string
	Password    Secret
	BearerToken Secret
	TLS         TLS
	Interval    time.Duration
	Timeout     time.Duration
	// Contract gives the owner, severity and timers of findings about the app
	// itself, and the limits for exchanges with no queue behind them.
	Contract Contract
}

// PrometheusQuery reads an app's series from a Prometheus that scrapes it.
type PrometheusQuery struct {
	URL string
	// Labels select the app's series, such as job="checkout".
	Labels map[string]string
}
