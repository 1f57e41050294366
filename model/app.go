package model

import (
	"strings"
	"time"
)

// Activity is the sum of what an app's replicas did since the last observation.
// The first scrape of a replica sets its baseline, so it adds only gauges.
type Activity struct {
	// Replicas counts those that were scraped. Unreached counts those that failed, and Problem says why.
	Replicas  int
	Unreached int
	Problem   *Problem

	Consuming  []Consuming
	Publishing []Publishing
}

// Consuming is an app's work on one queue. The vhost is "" if the app does not name one.
type Consuming struct {
	Queue QueueID
	// Destination means that Queue.Name is OpenTelemetry's exchange:key:queue, from which parts can be missing.
	Destination bool
	// Handled counts every outcome. Failed counts errors, panics, rejects and requeues.
	Handled float64
	Failed  float64
	// Retried counts deliveries that were a second or later attempt.
	Retried   Maybe[float64]
	EarlyAcks Maybe[float64]
	// Classes counts errors by class. It leaves out those whose class is unknown.
	Classes map[string]float64
}

// DestinationQueues lists the names that the queue of a consumer's destination can have. The queue is at the end,
// but its own name can contain colons.
func DestinationQueues(destination string) (names []string) {
	for more := true; more && destination != ""; _, destination, more = strings.Cut(destination, ":") {
		names = append(names, destination)
	}
	return names
}

// Publishing is an app's work on one exchange.
type Publishing struct {
	// Exchange is unknown if the client library does not name it.
	Vhost    string
	Exchange Maybe[string]
	// Destination is set in place of Exchange for a name that is either an exchange or a queue.
	Destination string
	// Published counts every outcome, including those below.
	Published   float64
	Nacked      float64
	Returned    float64
	Lost        float64
	Failed      float64
	Unconfirmed float64
	Transient   float64
	// RoutingKeys are all keys in use. NackedKeys and ReturnedKeys are the keys of nacked and returned messages.
	// Each is nil if the keys are unknown or exceeded the app's label limits.
	RoutingKeys  []string
	NackedKeys   []string
	ReturnedKeys []string
	Confirms     Histogram
	// OldestUnconfirmed is the longest current wait for a confirm, in seconds.
	OldestUnconfirmed float64
}

// App is an application whose metrics show what the broker cannot see.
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
	// itself, and the limits for exchanges that route to no queue.
	Contract Contract
}

// PrometheusQuery reads an app's series from a Prometheus that scrapes it.
type PrometheusQuery struct {
	URL string
	// Labels select the app's series, such as job="checkout".
	Labels map[string]string
}
