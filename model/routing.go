package model

import "time"

// Routing is everything that decides who is notified, where and how often.
type Routing struct {
	Owners       []Owner
	DefaultOwner string
	Slack        SlackApp
	Maintenance  []Maintenance
	Links        Links
	HeartbeatURL Secret
	// ConfigNumber counts the configs that this process has applied.
	ConfigNumber int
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

// Owner is a team that is responsible for queues.
type Owner struct {
	Name string
	// Notify is false if incidents are only logged and shown, for this owner or for the whole config.
	Notify    bool
	Receivers []Receiver
	// Covers has a hash of each pattern of queues and each app that it owns, sorted.
	Covers []string
	// RemindAfter and EscalateAfter count from the first notification of a critical incident.
	// An acknowledgement stops both. Zero means off.
	RemindAfter   time.Duration
	EscalateAfter time.Duration
	EscalateTo    string
	Report        Schedule
	// Operators are the Slack users who may replay. ShowErrors lets Slack show the error texts of dead letters.
	Operators  []string
	ShowErrors bool
	// APIToken gives access to this owner's incidents and silences only.
	APIToken Secret
}

// ReceiverKind is a way to notify an owner. An owner has at most one of each.
type ReceiverKind string

// The kinds of receiver.
const (
	SlackChannel ReceiverKind = "slack"
	SlackWebhook ReceiverKind = "slack-webhook"
	Alertmanager ReceiverKind = "alertmanager"
	PagerDuty    ReceiverKind = "pagerduty"
	JSONWebhook  ReceiverKind = "webhook"
)

// Receiver is one place where an owner is notified.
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

// Links are the base URLs of the links in alerts and pages. None ends in a slash.
type Links struct {
	// External is where people open Thumper's page.
	External string
	Grafana  string
	// UI is each cluster's management UI.
	UI map[string]string
}
