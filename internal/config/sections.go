//nolint:lll // Struct tags cannot be split.
package config

import (
	"time"

	"github.com/thumper/thumper/model"
)

// The types in this file declare every key. Their tags drive the decoder, the THUMPER_* variables and the JSON Schema.
//
//	key      the name in the file; ",required" and ",secret" may follow. A secret also has a *_file form.
//	as       how the text is parsed; see kinds. A field without it is text, a section or a map.
//	default  the text to use if the key has no value
//	doc      what an editor shows

// teamFile is what an included file may hold.
type teamFile struct {
	parsedKeys
	Owners    []ownerSection    `key:"owners" doc:"Teams that own queues, and where each is notified."`
	Contracts []contractSection `key:"contracts" doc:"What queues promise, and who owns them. The most specific glob wins."`
	Apps      []appSection      `key:"apps" doc:"Applications whose metrics show what the broker cannot."`
}

type mainFile struct {
	teamFile
	Interval         time.Duration        `key:"interval" as:"period" default:"5s" doc:"The time between sweeps. It grows on a large broker."`
	TopologyInterval time.Duration        `key:"topology_interval" as:"period" doc:"The shortest time between reads of the topology. Default 12 intervals, at most 1m."`
	Clusters         []clusterSection     `key:"clusters" doc:"The RabbitMQ clusters to watch."`
	Include          []string             `key:"include" doc:"Globs of files that hold more owners, contracts and apps."`
	Defaults         contractKeys         `key:"defaults" doc:"Values for every contract, and for queues that no contract covers."`
	DefaultOwner     string               `key:"default_owner" doc:"Owns nodes, clusters, and queues that no contract covers."`
	Notify           bool                 `key:"notify" as:"flag" default:"true" doc:"false logs and shows alerts, and sends none."`
	Slack            slackSection         `key:"slack" doc:"The Slack app's credentials."`
	Maintenance      []maintenanceSection `key:"maintenance" doc:"Silences that recur every week."`
	ExternalURL      string               `key:"external_url" as:"link" doc:"Where people reach Thumper's page, for links in alerts."`
	GrafanaURL       string               `key:"grafana_url" as:"link" doc:"Where people reach Grafana, for links in alerts."`
	HeartbeatURL     address              `key:"heartbeat_url,secret" as:"http" doc:"Called regularly while Thumper works, so that another system can alert when the calls stop."`
	APIToken         model.Secret         `key:"api_token,secret" doc:"Bearer token for all incidents and dead letters."`
	Ledger           ledgerSection        `key:"ledger" doc:"Where replicas record the notifications that were sent."`
	History          historySection       `key:"history" doc:"How much of the history of incidents is kept."`
	Report           reportSection        `key:"report" doc:"When each owner gets a report. Default never."`
	Metrics          metricsSection       `key:"metrics" doc:"Which queues get series of their own."`
}

type login struct {
	Username string       `key:"username" doc:"The user to log in as."`
	Password model.Secret `key:"password,secret" doc:"The user's password."`
	TLS      tlsSection   `key:"tls" doc:"A private CA, or a client certificate."`
}

type httpLogin struct {
	login
	BearerToken model.Secret `key:"bearer_token,secret" doc:"Sent instead of a username and password."`
}

type pluginLogin struct {
	parsedKeys
	httpLogin
}

type tlsSection struct {
	parsedKeys
	CA         string       `key:"ca_file" as:"file" doc:"PEM certificates to trust instead of the system's."`
	Cert       string       `key:"cert_file" as:"file" doc:"PEM client certificate."`
	Key        model.Secret `key:"key_file" as:"file" doc:"PEM key of the client certificate."`
	ServerName string       `key:"server_name" doc:"The name to expect in the server's certificate."`
	SkipVerify bool         `key:"insecure_skip_verify" as:"flag" doc:"Accept any server certificate."`
}

type clusterSection struct {
	parsedKeys
	Name string    `key:"name" doc:"The cluster's name in alerts and labels. A single cluster is called default."`
	URLs []address `key:"urls,required" as:"management" doc:"Management API addresses, tried in order."`
	AMQP []address `key:"amqp" as:"amqp" doc:"AMQP addresses, for live probes, taps, dlq and drill."`
	httpLogin
	OAuth2           oauth2Section `key:"oauth2" doc:"Log in with tokens from an OAuth 2 token endpoint, instead of a username and password."`
	Tools            toolsSection  `key:"tools" doc:"A second login, with which the server acts on dead letters when a person asks. Default off."`
	MetricsURLs      []address     `key:"metrics_urls" as:"plugin" doc:"The Prometheus plugin of each node, or off. By default it is searched for."`
	MetricsLogin     *pluginLogin  `key:"metrics_login" doc:"Credentials and TLS settings for metrics_urls."`
	Vhosts           model.Globs   `key:"vhosts" doc:"Globs of the vhosts to watch. Default all."`
	Interval         time.Duration `key:"interval" as:"period" doc:"Replaces the top-level interval for this cluster."`
	TopologyInterval time.Duration `key:"topology_interval" as:"period" doc:"Replaces the top-level topology_interval for this cluster."`
	Timeout          time.Duration `key:"timeout" as:"period" default:"60s" doc:"The time limit for one request."`
	UIURL            string        `key:"ui_url" as:"link" doc:"Where people open the management UI. Default the first of urls."`
}

type toolsSection struct {
	parsedKeys
	Username string       `key:"username" doc:"A user who may read the dead-letter queues and write to their sources."`
	Password model.Secret `key:"password,secret" doc:"The user's password."`
}

type oauth2Section struct {
	parsedKeys
	TokenURL     address           `key:"token_url,required" as:"http" doc:"The identity provider's token endpoint."`
	ClientID     string            `key:"client_id,required" doc:"Thumper's client at the identity provider."`
	ClientSecret model.Secret      `key:"client_secret,secret" doc:"The client's secret. Not needed with a client certificate."`
	Scopes       []string          `key:"scopes" doc:"The scopes to request. By default the identity provider chooses."`
	Params       map[string]string `key:"params" doc:"Further parameters of the request, such as audience: rabbitmq."`
	TLS          tlsSection        `key:"tls" doc:"A private CA, or a client certificate, for the token endpoint."`
}

type slackSection struct {
	parsedKeys
	Token    model.Secret `key:"token,secret" doc:"Bot token, xoxb-…."`
	AppToken model.Secret `key:"app_token,secret" doc:"App-level token, xapp-…. Turns on the buttons."`
	APIURL   string       `key:"api_url" as:"link" default:"https://slack.com/api/" doc:"The address of Slack's API."`
}

type ownerSection struct {
	parsedKeys
	Name          string                `key:"name,required" doc:"The team's name in contracts, alerts and labels."`
	Slack         []slackReceiver       `key:"slack" doc:"A Slack channel or incoming webhook."`
	Alertmanager  *alertmanagerReceiver `key:"alertmanager" doc:"An Alertmanager cluster."`
	PagerDuty     *pagerDutyReceiver    `key:"pagerduty" doc:"A PagerDuty service."`
	Webhook       *webhookReceiver      `key:"webhook" doc:"An address that takes alerts as JSON."`
	Notify        bool                  `key:"notify" as:"flag" default:"true" doc:"false logs and shows this owner's alerts, and sends none."`
	RemindAfter   time.Duration         `key:"remind_after" as:"limit" default:"30m" doc:"When to send a reminder about a critical incident that nobody acknowledged."`
	EscalateTo    string                `key:"escalate_to" doc:"The owner to notify about a critical incident that nobody acknowledged."`
	EscalateAfter time.Duration         `key:"escalate_after" as:"limit" default:"1h" doc:"When to notify escalate_to."`
	Report        reportSection         `key:"report" doc:"When this owner gets a report. Default that of the top level."`
	Operators     []string              `key:"operators" as:"user" doc:"IDs (U…) of the Slack users who may replay this owner's dead letters."`
	ShowErrors    bool                  `key:"show_errors" as:"flag" doc:"Show the error texts of dead letters in Slack. They can hold customers' data."`
	APIToken      model.Secret          `key:"api_token,secret" doc:"Bearer token for this owner's incidents and dead letters."`
}

type receiver struct {
	parsedKeys
	MinSeverity model.Severity `key:"min_severity" as:"severity" doc:"Leave out what is less severe. Default critical for PagerDuty, else info."`
}

type slackReceiver struct {
	receiver
	Channel    string   `key:"channel" doc:"Channel name or ID; quote a leading #. Needs slack.token."`
	WebhookURL address  `key:"webhook_url,secret" as:"http" doc:"An incoming webhook, instead of a channel."`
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
	URL        address      `key:"url,secret" as:"http" default:"https://events.pagerduty.com/v2/enqueue" doc:"The address of the Events API."`
	TLS        tlsSection   `key:"tls" doc:"A private CA, or a client certificate."`
}

type webhookReceiver struct {
	receiver
	URL address `key:"url,required,secret" as:"http" doc:"Where to post."`
	httpLogin
}

// contractKeys are shared by contracts, apps and the defaults. Each field
// has the name of the model.Contract field that it sets, except Notify.
type contractKeys struct {
	parsedKeys
	Owner            string                `key:"owner" doc:"Who is notified. Default default_owner."`
	Tier             model.Tier            `key:"tier" as:"tier" doc:"A set of promises, limits and timers. Default standard."`
	Runbook          string                `key:"runbook" doc:"A link for alerts."`
	Publish          model.Publish         `key:"publish" as:"publish" doc:"Can a publish be retried safely?"`
	Survives         model.Survives        `key:"survives" as:"survives" doc:"Which failure must a message survive?"`
	Ack              model.Ack             `key:"ack" as:"ack" doc:"Is a message retried after a consumer crash?"`
	Failures         model.Failures        `key:"failures" as:"failures" doc:"Where does a failure go?"`
	DeadLetterQueues []string              `key:"dead_letter_queue" as:"template" doc:"Queues that the application itself moves failures to. {queue} is the work queue's name."`
	MayLose          []model.LossCause     `key:"may_lose" as:"cause" doc:"Causes of loss that are intended."`
	MaxReady         model.Count           `key:"max_ready" as:"count" doc:"The maximum number of messages that may wait."`
	MaxUnacked       model.Count           `key:"max_unacked" as:"count" doc:"The maximum number of messages that consumers may hold."`
	MaxLag           model.Count           `key:"max_lag" as:"count" doc:"The maximum number of messages by which a consumer of a stream may be behind."`
	MinConsumers     model.Count           `key:"min_consumers" as:"count" doc:"The minimum number of consumers. Default one while messages wait."`
	MaxDeadLetters   model.DeadLetterLimit `key:"max_dead_letters" as:"dead-letters" doc:"The maximum number of dead letters held, or passed on in 5m. Or a rate such as 10/h, or a share of the traffic such as 1%."`
	MaxLost          model.Count           `key:"max_lost" as:"losses" doc:"The maximum number of messages that may be lost in an hour."`
	MaxUnroutable    model.Count           `key:"max_unroutable" as:"count" doc:"The maximum number of unroutable publishes."`
	MaxWait          time.Duration         `key:"max_wait" as:"limit" doc:"The longest time that a ready message may wait."`
	MaxProcessing    time.Duration         `key:"max_processing" as:"limit" doc:"The longest time that consumers may go without finishing a message. Default max_wait."`
	MaxSilence       time.Duration         `key:"max_silence" as:"limit" doc:"The longest time without a publish."`
	MaxConfirmP99    time.Duration         `key:"max_confirm_p99" as:"limit" doc:"The longest time for a confirm, at the 99th percentile."`
	MaxErrorRatio    model.Maybe[float64]  `key:"max_error_ratio" as:"ratio" doc:"The share of deliveries that may fail."`
	MaxRetryRatio    model.Maybe[float64]  `key:"max_retry_ratio" as:"ratio" doc:"The share of deliveries that may be retries."`
	For              time.Duration         `key:"for" as:"delay" doc:"How long a breach must last."`
	ResolveAfter     time.Duration         `key:"resolve_after" as:"delay" doc:"How long a breach must be gone. Default 1m."`
	Severity         model.Severity        `key:"severity" as:"severity" doc:"Only critical mentions anyone."`
	OnDemand         bool                  `key:"on_demand" as:"flag" doc:"Consumers scale to zero."`
	HoldsMessages    bool                  `key:"holds_messages" as:"flag" doc:"The queue is meant to keep messages."`
	Tap              bool                  `key:"tap" as:"flag" doc:"Count dead letters exactly, with a queue next to the dead-letter queue. Needs the cluster's amqp."`
	Disable          []model.Rule          `key:"disable" as:"rule" doc:"Rules to turn off."`
	Rules            ruleSections          `key:"rules" doc:"The severity and for of single rules, by name."`
	Notify           bool                  `key:"notify" as:"flag" doc:"false judges and shows the findings, and sends nothing about them. Default true."`
}

type ruleSection struct {
	parsedKeys
	Severity model.Severity `key:"severity" as:"severity" doc:"The severity of every finding of this rule."`
	For      time.Duration  `key:"for" as:"delay" doc:"How long a breach of this rule must last."`
}

type contractSection struct {
	Queues  model.Globs `key:"queues,required" doc:"Names or globs; * stands for any text."`
	Vhost   model.Globs `key:"vhost" doc:"Names or globs. Default all."`
	Cluster model.Globs `key:"cluster" doc:"Names or globs. Default all."`
	Role    model.Role  `key:"role" as:"role" doc:"Overrides the role that the topology gives."`
	contractKeys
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
	Timeout  time.Duration `key:"timeout" as:"period" default:"10s" doc:"The time limit for one scrape."`
	contractKeys
}

type prometheusSection struct {
	parsedKeys
	URL    address           `key:"url,required" as:"http" doc:"The Prometheus server."`
	Labels map[string]string `key:"labels,required" doc:"Labels that select the app's series, such as job: checkout."`
}

type maintenanceSection struct {
	parsedKeys
	Name     string           `key:"name,required" doc:"Shown as the reason for the silence."`
	Days     [][]time.Weekday `key:"days" as:"days" doc:"Days on which the window opens: sun, mon-fri, weekends. Default every day."`
	Start    time.Duration    `key:"start,required" as:"clock" doc:"When it opens, as 02:30."`
	Duration time.Duration    `key:"duration,required" as:"period" doc:"How long it stays open, at most 7d."`
	Timezone *time.Location   `key:"timezone" as:"zone" default:"UTC" doc:"A zone such as Europe/Berlin."`
	Owners   []string         `key:"owners" doc:"Only these owners."`
	Queues   model.Globs      `key:"queues" doc:"Only these queues."`
	Rules    []model.Rule     `key:"rules" as:"rule" doc:"Only these rules."`
	Cluster  model.Globs      `key:"cluster" doc:"Only these clusters."`
	Vhost    model.Globs      `key:"vhost" doc:"Only these vhosts."`
}

type ledgerSection struct {
	parsedKeys
	PostgresURL model.Secret `key:"postgres_url,secret" doc:"A PostgreSQL connection string."`
}

type metricsSection struct {
	parsedKeys
	Queues    string      `key:"queues" as:"series" default:"all" doc:"contracted leaves out queues that no contract covers."`
	MaxQueues model.Count `key:"max_queues" as:"count" doc:"The maximum number of queues of one cluster with series of their own. Default off."`
}

type historySection struct {
	parsedKeys
	Retention time.Duration `key:"retention" as:"period" default:"90d" doc:"How long an incident is kept after it closes."`
	MaxSize   int64         `key:"max_size" as:"size" default:"1GB" doc:"The size above which the oldest entries are deleted."`
}

type reportSection struct {
	parsedKeys
	Schedule string         `key:"schedule" as:"schedule" doc:"Minute, hour, day of month, month and day of week, as in 0 9 * * mon. Or off."`
	Timezone *time.Location `key:"timezone" as:"zone" doc:"A zone such as Europe/Berlin. Default UTC."`
}
