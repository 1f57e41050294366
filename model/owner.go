package model

import "time"

// Routing is everything that decides who is told, where and how often.
type Routing struct {
	Owners       []Owner
	DefaultOwner string
	Slack        SlackApp
	Maintenance  []Maintenance
	Links        Links
	HeartbeatURL Secret
}

// Owner returns the owner with that name.
func (r Routing) Owner(name string) (Owner, bool) {
	for _, owner := range r.Owners {
		if owner.Name == name {
			return owner, true
		}
	}
	return Owner{}, false
}

// SlackApp holds the workspace's credentials.
type SlackApp struct {
	Token Secret
	// AppToken turns on Socket Mode, and with it the buttons.
	AppToken Secret
	// APIURL ends in a slash.
	APIURL string
}

// Owner is a team that answers for queues.
type Owner struct {
	Name string
	// Notify is false where the owner, or the whole config, only logs and shows.
	Notify    bool
	Receivers []Receiver
	// RemindAfter and EscalateAfter run from the time a critical incident is
	// told, until it is acknowledged. Zero turns either off.
	RemindAfter   time.Duration
	EscalateAfter time.Duration
	EscalateTo    string
	// APIToken reaches this owner's incidents and silences, and no others.
	APIToken Secret
}

// ReceiverKind is a way to tell an owner. An owner has at most one of each.
type ReceiverKind string

// The kinds of receiver.
const (
	SlackChannel ReceiverKind = "slack"
	SlackWebhook ReceiverKind = "slack-webhook"
	Alertmanager ReceiverKind = "alertmanager"
	PagerDuty    ReceiverKind = "pagerduty"
	JSONWebhook  ReceiverKind = "webhook"
)

// Receiver is one place where an owner is told.
type Receiver struct {
	Kind        ReceiverKind
	MinSeverity Severity
	// Channel is a Slack channel's name or ID.
	Channel string
	// Mentions are Slack user (U…, W…) or group (S…) IDs, "here" or "channel".
	Mentions []string
	// URLs are every member of an Alertmanager cluster, or the one address of
	// a webhook or of PagerDuty's events API.
	URLs        []Secret
	RoutingKey  Secret
	Username    string
	Password    Secret
	BearerToken Secret
	TLS         TLS
}

// Links are the bases of the addresses that alerts and pages point to.
type Links struct {
	// External is where people reach Thumper's page. No base ends in a slash.
	External string
	Grafana  string
	// UI is each cluster's management UI.
	UI map[string]string
}
