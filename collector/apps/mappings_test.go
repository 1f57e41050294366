package apps

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

// activityFromZero is what an app reports whose series all went from 0 to the values in text.
func activityFromZero(t *testing.T, text string) *model.Activity {
	app := start(t, regexp.MustCompile(`(?m) [0-9.]+$`).ReplaceAllString(text, " 0"))
	s := scraper(t, model.App{Vhost: "shop"}, app)
	scrape(t, s)
	app.serve(text)
	return scrape(t, s)
}

func queue(name string) model.QueueID { return model.QueueID{Vhost: "shop", Name: name} }

func TestHooks(t *testing.T) {
	got := activityFromZero(t, `# TYPE thumper_client_consumed_total counter
thumper_client_consumed_total{vhost="/",queue="a",outcome="ack"} 100
thumper_client_consumed_total{vhost="/",queue="a",outcome="requeue"} 1
thumper_client_consumed_total{vhost="/",queue="a",outcome="error"} 2
thumper_client_consumed_total{vhost="/",queue="a",outcome="unsettled"} 4
thumper_client_errors_total{vhost="/",queue="a",class="timeout"} 2
thumper_client_retries_total{vhost="/",queue="a",attempt="2"} 3
thumper_client_retries_total{vhost="/",queue="a",attempt="_other"} 1
thumper_client_early_acks_total{vhost="/",queue="a"} 5
thumper_client_consumed_total{vhost="",queue="b",outcome="ack"} 1
thumper_client_consumed_total{vhost="/",queue="_other",outcome="error"} 9
thumper_client_consumed_total{vhost="_other",queue="b",outcome="error"} 9
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="good",outcome="acked"} 100
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="good",outcome="nacked"} 0
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="full",outcome="nacked"} 1
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="typo",outcome="returned"} 2
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="good",outcome="lost"} 3
thumper_client_publishes_total{vhost="/",exchange="x",routing_key="good",outcome="failed"} 4
thumper_client_transient_publishes_total{vhost="/",exchange="x"} 6
thumper_client_oldest_unconfirmed_seconds{vhost="/",exchange="x"} 7.5
thumper_client_publishes_total{vhost="/",exchange="",routing_key="a",outcome="unconfirmed"} 5
thumper_client_publishes_total{vhost="/",exchange="",routing_key="_other",outcome="returned"} 1
thumper_client_publishes_total{vhost="/",exchange="_other",routing_key="k",outcome="acked"} 1
unrelated{broken 1`)
	equal(t, got.Consuming, []model.Consuming{
		{
			Queue: model.QueueID{Vhost: "/", Name: "a"}, Handled: 107, Failed: 3, Retried: model.Some(4.0),
			EarlyAcks: model.Some(5.0), Classes: map[string]float64{"timeout": 2},
		},
		{Queue: queue("b"), Handled: 1, Retried: model.Some(0.0), EarlyAcks: model.Some(0.0)},
	})
	equal(t, got.Publishing, []model.Publishing{
		{Vhost: "/", Exchange: model.Some(""), Published: 6, Unconfirmed: 5, Returned: 1},
		{Vhost: "/", Published: 1},
		{
			Vhost: "/", Exchange: model.Some("x"), Published: 110, Nacked: 1, Returned: 2, Lost: 3, Failed: 4, Transient: 6,
			OldestUnconfirmed: 7.5,
			RoutingKeys:       []string{"full", "good", "typo"}, NackedKeys: []string{"full"}, ReturnedKeys: []string{"typo"},
		},
	})
}

//nolint:lll // A series cannot be split.
func TestSpringAndTheJavaClient(t *testing.T) {
	got := activityFromZero(t, `spring_rabbitmq_listener_seconds_count{exception="none",listener_id="l",queue="a",result="success",} 10.0
spring_rabbitmq_listener_seconds_sum{exception="none",listener_id="l",queue="a",result="success",} 99.0
spring_rabbitmq_listener_seconds_count{exception="ListenerExecutionFailedException",listener_id="l",queue="a",result="failure",} 2.0
spring_rabbitmq_listener_seconds_count{exception="none",listener_id="batch",queue="[b]",result="success"} 3
spring_rabbitmq_listener_seconds_count{exception="X",listener_id="batch",queue="[a,b]",result="failure"} 50
spring_rabbit_listener_seconds_count{error="none",messaging_destination_name="c",spring_rabbit_listener_id="l"} 4
spring_rabbit_listener_seconds_count{error="IOException",messaging_destination_name="c",spring_rabbit_listener_id="l"} 1
spring_rabbit_listener_seconds_count{error="IOException",spring_rabbit_listener_id="before 3.2"} 50
spring_rabbit_template_seconds_count{error="none",messaging_destination_name="x",messaging_rabbitmq_destination_routing_key="k"} 7
spring_rabbit_template_seconds_count{error="AmqpIOException",messaging_destination_name="x",messaging_rabbitmq_destination_routing_key="k"} 1
rabbitmq_published_total{name="rabbit"} 20.0
rabbitmq_failed_to_publish_total{name="rabbit"} 1.0
rabbitmq_not_acknowledged_published_total{name="rabbit"} 2.0
rabbitmq_unrouted_published_total{name="rabbit"} 3.0
rabbitmq_rejected_total{name="rabbit"} 50.0
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="x:k:a"} 12
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="c"} 5
messaging_client_sent_messages_total{messaging_system="rabbitmq",messaging_destination_name="x:k"} 8`)
	equal(t, got.Consuming, []model.Consuming{
		{Queue: queue("a"), Handled: 12, Failed: 2},
		{Queue: queue("b"), Handled: 3},
		{Queue: queue("c"), Handled: 5, Failed: 1, Classes: map[string]float64{"IOException": 1}},
	})
	equal(t, got.Publishing, []model.Publishing{
		{Vhost: "shop", Published: 21, Failed: 1, Nacked: 2, Returned: 3},
		{Vhost: "shop", Exchange: model.Some("x"), Published: 8, Failed: 1, RoutingKeys: []string{"k"}},
	})
}

//nolint:lll // A series cannot be split.
func TestOpenTelemetry(t *testing.T) {
	got := activityFromZero(t, `messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="x:k:a"} 12
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="x:k:a",error_type="Timeout"} 1
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="x:a",error_type="org.springframework.amqp.rabbit.support.ListenerExecutionFailedException"} 50
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_name="x:idle:a"} 0
messaging_process_duration_seconds_count{messaging_system="kafka",messaging_destination_subscription_name="a",error_type="Timeout"} 50
messaging_process_duration_seconds_count{messaging_system="rabbitmq",messaging_destination_subscription_name="b"} 2
messaging_client_sent_messages_total{messaging_system="rabbitmq",messaging_destination_name="x:k"} 8
messaging_client_sent_messages_total{messaging_system="rabbitmq",messaging_destination_name="x:k:1",messaging_rabbitmq_destination_routing_key="k:1",error_type="E"} 1
messaging_client_sent_messages_total{messaging_system="rabbitmq",messaging_destination_name="a",messaging_rabbitmq_destination_routing_key="a"} 2
messaging_client_sent_messages_total{messaging_system="rabbitmq",messaging_destination_name="either"} 3`)
	equal(t, got.Consuming, []model.Consuming{
		{Queue: queue("b"), Handled: 2},
		{Queue: queue("x:a"), Destination: true, Handled: 50, Failed: 50},
		{Queue: queue("x:k:a"), Destination: true, Handled: 13, Failed: 1, Classes: map[string]float64{"Timeout": 1}},
	})
	equal(t, got.Publishing, []model.Publishing{
		{Vhost: "shop", Exchange: model.Some(""), Published: 2, RoutingKeys: []string{"a"}},
		{Vhost: "shop", Destination: "either", Published: 3},
		{Vhost: "shop", Exchange: model.Some("x"), Published: 9, Failed: 1, RoutingKeys: []string{"k", "k:1"}},
	})
}

func TestManualNamesEverySeries(t *testing.T) {
	pages := map[bool]string{true: "hooks.md", false: "apps.md"}
	for name, m := range mappings {
		page := string(rig.Must(os.ReadFile("../../docs/" + pages[m.library == hooks]))(t))
		name = strings.TrimSuffix(strings.TrimPrefix(name, "thumper_client_"), "_bucket")
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("the manual does not name %s", name)
		}
	}
}
