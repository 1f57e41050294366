package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

var brokerClient = &http.Client{Timeout: 20 * time.Minute, Transport: &http.Transport{}}

// Path joins the parts of an API path, escaping each: Path("queues", "/", "a b").
func Path(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = url.PathEscape(part)
	}
	return strings.Join(escaped, "/")
}

// Request calls the management API as the administrator. path is relative to /api/, and body is
// JSON or "". The response is decoded into reply, unless reply is nil.
func (b *Broker) Request(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, b.URL+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	response, err := brokerClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		text, _ := io.ReadAll(response.Body) // the status is the error
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	if reply == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// Connect opens an AMQP connection as the administrator.
func (b *Broker) Connect(vhost string) (*amqp.Connection, error) {
	return amqp.Dial("amqp://guest:guest@" + b.AMQPAddress + "/" + url.PathEscape(vhost))
}

// WithChannel connects, calls do with a new channel, and closes the connection.
func (b *Broker) WithChannel(vhost string, do func(*amqp.Channel) error) error {
	conn, err := b.Connect(vhost)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return do(ch)
}

// Cluster returns settings that watch the broker as the administrator, with short intervals.
// If vhosts are given, only those are watched.
func (b *Broker) Cluster(vhosts ...string) model.Cluster {
	cluster := model.Cluster{
		Name: "test", URLs: []string{b.URL}, AMQP: []string{b.AMQP}, UIURL: b.URL, Username: "guest", Password: "guest",
		Interval: 500 * time.Millisecond, TopologyInterval: 2 * time.Second, Timeout: time.Minute,
	}
	for _, vhost := range vhosts {
		cluster.Vhosts = append(cluster.Vhosts, model.Literal(vhost))
	}
	return cluster
}

// PluginKey is the end of a cluster's config that names the plugin, if its port is one that Thumper cannot find.
func (b *Broker) PluginKey() string {
	if b.MetricsURL == "" || len(b.prefix) > 0 {
		return ""
	}
	return fmt.Sprintf(", metrics_urls: %q", b.MetricsURL)
}
