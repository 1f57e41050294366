package config

import (
	"time"

	"github.com/thumper/thumper/model"
)

// The types in this file are the config's grammar: both the decoder and the
// JSON Schema are driven by their tags.
//
//	key   the name in the file; ",required" and ",secret" may follow. A secret also has a *_file form.
//	as    how the text is read; see kinds. A field without it is text, a section or a map.
//	doc   what an editor shows

// teamFile is what an included file may hold.
type teamFile struct {
	written
	Owners    []ownerSection    `key:"owners" doc:"Teams that answer for queues, and where each is told."`
	Contracts []contractSection `key:"contracts" doc:"What queues promise, and who owns them. The most specific glob wins."`
	Apps      []appSection      `key:"apps" doc:"Applications whose metrics tell what the broker cannot."`
}

type mainFile struct {
	teamFile
	pace
	Clusters     []clusterSection     `key:"clusters" doc:"The RabbitMQ clusters to watch."`
	Include      []string             `key:"include" doc:"Globs of files that hold more owners, contracts and apps."`
	Defaults     terms                `key:"defaults" doc:"Terms for every contract, and for queues that no contract covers."`
	DefaultOwner string               `key:"default_owner" doc:"Owns nodes, clusters, and queues that no contract covers."`
	Notify       bool                 `key:"notify" as:"flag" doc:"false logs and shows alerts, and sends none."`
	Slack        slackSection         `key:"slack" doc:"The Slack app's credentials."`
	Maintenance  []maintenanceSection `key:"maintenance" doc:"Silences that recur every week."`
	ExternalURL  string               `key:"external_url" as:"link" doc:"Where people reach Thumper's page, for links in alerts."`
	GrafanaURL   string               `key:"grafana_url" as:"link" doc:"Where people reach Grafana, for links in alerts."`
	HeartbeatURL address              `key:"heartbeat_url,secret" as:"http" doc:"Called regularly while Thumper works, for a dead man's switch."`
	APIToken     model.Secret         `key:"api_token,secret" doc:"Bearer token that may silence and acknowledge any incident."`
	Ledger       ledgerSection        `key:"ledger" doc:"Where replicas share what has been told."`
	Metrics      metricsSection       `key:"metrics" doc:"Which queues get series of their own."`
}

type pace struct {
	Interval         time.Duration `key:"interval" as:"period" doc:"The shortest time between sweeps. Default 5s."`
	TopologyInterval time.Duration `key:"topology_interval" as:"period" doc:"The shortest time between topology passes. Default 12 intervals, at most 1m."`
}

type login struct {
	Username string       `key:"username" doc:"The user to log in as."`
	Password model.Secret `key:"password,secret" doc:"The user's password."`
	TLS      tlsSection   `key:"tls" doc:"A private CA, or a client certificate."`
}

type httpLogin struct {
	login
	BearerToken model.Secret `key:"bearer_token,secret" doc:"Sent in place of a username and password."`
}

type tlsSection struct {
	written
	CA                 string       `key:"ca_file" as:"file" doc:"PEM certificates to trust in place of the system's."`
	Cert               string       `key:"cert_file" as:"file" doc:"PEM client certificate."`
	Key                model.Secret `key:"key_file" as:"file" doc:"PEM key of the client certificate."`
	ServerName         string       `key:"server_name" doc:"The name to expect in the server's certificate."`
	InsecureSkipVerify bool         `key:"insecure_skip_verify" as:"flag" doc:"Accept any server certificate."`
}

type clusterSection struct {
	written
	Name string    `key:"name" doc:"The cluster's name in alerts and labels. A lone cluster is called default."`
	URLs []address `key:"urls,required" as:"management" doc:"Management API addresses, tried in turn."`
	AMQP []address `key:"amqp" as:"amqp" doc:"AMQP addresses, for live probes, taps, dlq and drill."`
	login
	Vhosts model.Globs `key:"vhosts" doc:"Globs of the vhosts to watch. Default all."`
	pace
	Timeout time.Duration `key:"timeout" as:"period" doc:"The longest that one request may take. Default 60s."`
	UIURL   string        `key:"ui_url" as:"link" doc:"Where people open the management UI. Default the first of urls."`
}

type slackSection struct {
	written
	Token    model.Secret `key:"token,secret" doc:"Bot token, xoxb-…."`
	AppToken model.Secret `key:"app_token,secret" doc:"App-level token, xapp-…. Turns on the buttons."`
	APIURL   string       `key:"api_url" as:"link" doc:"Default https://slack.com/api/."`
}

type ownerSection struct {
	written
	Name          string                `key:"name,required" doc:"The team's name in contracts, alerts and labels."`
	Slack         []slackReceiver       `key:"slack" doc:"A Slack channel or incoming webhook."`
	Alertmanager  *alertmanagerReceiver `key:"alertmanager" doc:"An Alertmanager cluster."`
	PagerDuty     *pagerDutyReceiver    `key:"pagerduty" doc:"A PagerDuty service."`
	Webhook       *webhookReceiver      `key:"webhook" doc:"An address that takes alerts as JSON."`
	Notify        bool                  `key:"notify" as:"flag" doc:"false logs and shows this owner's alerts, and sends none."`
	RemindAfter   time.Duration         `key:"remind_after" as:"limit" doc:"Remind of a critical incident that nobody acknowledged. Default 30m."`
	EscalateTo    string                `key:"escalate_to" doc:"The owner to tell of a critical incident that nobody acknowledged."`
	EscalateAfter time.Duration         `key:"escalate_after" as:"limit" doc:"When to tell escalate_to. Default 1h."`
	APIToken      model.Secret          `key:"api_token,secret" doc:"Bearer token that may silence and acknowledge this owner's incidents."`
}

type receiver struct {
	written
	MinSeverity model.Severity `key:"min_severity" as:"severity" doc:"Leave out what is less severe. Default critical for PagerDuty, else info."`
}

type slackReceiver struct {
	receiver
	Channel    string   `key:"channel" doc:"Channel name or ID; quote a leading #. Needs slack.token."`
	WebhookURL address  `key:"webhook_url,secret" as:"http" doc:"An incoming webhook, in place of a channel."`
	Mention    []string `key:"mention" as:"mention" doc:"User (U…) or group (S…) IDs, here or channel, to mention on critical incidents."`
}

type alertmanagerReceiver struct {
	receiver
	URLs []address `key:"urls,required,secret" as:"http" doc:"Every member of the Alertmanager cluster."`
	httpLogin
}

type pagerDutyReceiver struct {
	receiver
	RoutingKey model.Secret `key:"routing_key,required,secret" doc:"The integration key, for Events API v2."`
	URL        address      `key:"url,secret" as:"http" doc:"Default https://events.pagerduty.com/v2/enqueue."`
	TLS        tlsSection   `key:"tls" doc:"A private CA, or a client certificate."`
}

type webhookReceiver struct {
	receiver
	URL address `key:"url,required,secret" as:"http" doc:"Where to post."`
	httpLogin
}

// terms are what a contract says about its queues. Each field has the name of
// the model.Contract field that it sets.
type terms struct {
	written
	Owner            string               `key:"owner" doc:"Who is told. Default default_owner."`
	Tier             model.Tier           `key:"tier" as:"tier" doc:"A set of promises, limits and timers. Default standard."`
	Runbook          string               `key:"runbook" doc:"A link for alerts."`
	Publish          model.Publish        `key:"publish" as:"publish" doc:"Can a publish be retried safely?"`
	Survives         model.Survives       `key:"survives" as:"survives" doc:"What must a message outlive?"`
	Ack              model.Ack            `key:"ack" as:"ack" doc:"Is a message retried after a consumer crash?"`
	Failures         model.Failures       `key:"failures" as:"failures" doc:"Where does a failure go?"`
	DeadLetterQueues []string             `key:"dead_letter_queue" as:"template" doc:"Queues that the application itself moves failures to. {queue} is the work queue's name."`
	MaxReady         model.Count          `key:"max_ready" as:"count" doc:"The most messages that may wait."`
	MaxUnacked       model.Count          `key:"max_unacked" as:"count" doc:"The most messages that consumers may hold."`
	MinConsumers     model.Count          `key:"min_consumers" as:"count" doc:"The fewest consumers. Unset, one while messages wait."`
	MaxDeadLetters   model.Count          `key:"max_dead_letters" as:"count" doc:"The most dead letters held, or passed on in 5m."`
	MaxUnroutable    model.Count          `key:"max_unroutable" as:"count" doc:"The most unroutable publishes."`
	MaxWait          time.Duration        `key:"max_wait" as:"limit" doc:"The longest that a ready message may wait."`
	MaxProcessing    time.Duration        `key:"max_processing" as:"limit" doc:"The longest that consumers may go without finishing a message. Default max_wait."`
	MaxSilence       time.Duration        `key:"max_silence" as:"limit" doc:"The longest time without a publish."`
	MaxConfirmP99    time.Duration        `key:"max_confirm_p99" as:"limit" doc:"The slowest that confirms may be, at the 99th percentile."`
	MaxErrorRatio    model.Maybe[float64] `key:"max_error_ratio" as:"ratio" doc:"The share of deliveries that may fail."`
	MaxRetryRatio    model.Maybe[float64] `key:"max_retry_ratio" as:"ratio" doc:"The share of deliveries that may be retries."`
	For              time.Duration        `key:"for" as:"delay" doc:"How long a breach must last."`
	ResolveAfter     time.Duration        `key:"resolve_after" as:"delay" doc:"How long a breach must be gone. Default 1m."`
	Severity         model.Severity       `key:"severity" as:"severity" doc:"Only critical mentions anyone."`
	OnDemand         bool                 `key:"on_demand" as:"flag" doc:"Consumers scale to zero."`
	HoldsMessages    bool                 `key:"holds_messages" as:"flag" doc:"The queue is meant to keep messages."`
	Tap              bool                 `key:"tap" as:"flag" doc:"Count dead letters exactly, with a queue beside the dead-letter queue. Needs the cluster's amqp."`
	Disable          []model.Rule         `key:"disable" as:"rule" doc:"Rules to turn off."`
}

type contractSection struct {
	Queues  model.Globs `key:"queues,required" doc:"Names or globs; * stands for any text."`
	Vhost   model.Globs `key:"vhost" doc:"Names or globs. Default all."`
	Cluster model.Globs `key:"cluster" doc:"Names or globs. Default all."`
	Role    model.Role  `key:"role" as:"role" doc:"Overrides the role that the topology gives."`
	terms
}

type appSection struct {
	Name       string             `key:"name,required" doc:"The app's name in alerts."`
	Cluster    string             `key:"cluster" doc:"The cluster that it uses. Needed if there are several."`
	Vhost      string             `key:"vhost" doc:"The vhost of series that name none."`
	URLs       []address          `key:"urls" as:"metrics" doc:"Each replica's metrics address."`
	DNS        []address          `key:"dns" as:"metrics" doc:"Metrics addresses whose host resolves to every replica."`
	Prometheus *prometheusSection `key:"prometheus" doc:"Read the app's series from a Prometheus that scrapes it."`
	httpLogin
	Interval time.Duration `key:"interval" as:"period" doc:"The time between scrapes. Default the cluster's interval."`
	Timeout  time.Duration `key:"timeout" as:"period" doc:"The longest that one scrape may take. Default 10s."`
	terms
}

type prometheusSection struct {
	written
	URL    address           `key:"url,required" as:"http" doc:"The Prometheus server."`
	Labels map[string]string `key:"labels,required" doc:"Labels that select the app's series, such as job: checkout."`
}

type maintenanceSection struct {
	written
	Name     string           `key:"name,required" doc:"Shown as the reason for the silence."`
	Days     [][]time.Weekday `key:"days" as:"days" doc:"Days on which the window opens: sun, mon-fri, weekends. Default every day."`
	Start    time.Duration    `key:"start,required" as:"clock" doc:"When it opens, as 02:30."`
	Duration time.Duration    `key:"duration,required" as:"period" doc:"How long it stays open, at most 7d."`
	Timezone *time.Location   `key:"timezone" as:"zone" doc:"A zone such as Europe/Berlin. Default UTC."`
	Owners   []string         `key:"owners" doc:"Only these owners."`
	Queues   model.Globs      `key:"queues" doc:"Only these queues."`
	Rules    []model.Rule     `key:"rules" as:"rule" doc:"Only these rules."`
	Cluster  model.Globs      `key:"cluster" doc:"Only these clusters."`
	Vhost    model.Globs      `key:"vhost" doc:"Only these vhosts."`
}

type ledgerSection struct {
	written
	PostgresURL model.Secret `key:"postgres_url,secret" doc:"A PostgreSQL connection string."`
}

type metricsSection struct {
	written
	Queues    string      `key:"queues" as:"series" doc:"contracted leaves out queues that no contract covers. Default all."`
	MaxQueues model.Count `key:"max_queues" as:"count" doc:"The most queues of one cluster with series of their own. Default off."`
}
