package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// NewBroker starts a broker for a test that cannot share one, because it stops it or raises an alarm.
func NewBroker(t testing.TB, options BrokerOptions) *Broker {
	t.Helper()
	b := Must(StartBroker(t.Context(), options))(t)
	t.Cleanup(b.Close)
	return b
}

// StatisticsOff turns the management statistics off.
const StatisticsOff = "management_agent.disable_metrics_collector = true\nmanagement.disable_stats = true"

var (
	sharedBroker       = shared(BrokerOptions{})
	sharedPluginBroker = shared(BrokerOptions{Prometheus: true, Config: StatisticsOff})
)

func shared(options BrokerOptions) func() (*Broker, error) {
	options.Plugins = []string{
		"rabbitmq_shovel_management", "rabbitmq_federation_management", "rabbitmq_consistent_hash_exchange",
	}
	return sync.OnceValues(func() (*Broker, error) {
		b, err := StartBroker(context.Background(), options)
		if err == nil {
			atExit(b.Close)
		}
		return b, err
	})
}

// SharedPluginBroker is like SharedBroker, but has the Prometheus plugin and no management statistics.
func SharedPluginBroker(t testing.TB) *Broker {
	t.Helper()
	return Must(sharedPluginBroker())(t)
}

// SharedBroker is the broker that a package's tests share, each in a Vhost of
// its own. The package's TestMain must be Main.
func SharedBroker(t testing.TB) *Broker {
	t.Helper()
	return Must(sharedBroker())(t)
}

var names atomic.Int64

// Put creates something through the API; path is as for Request.
func (b *Broker) Put(t testing.TB, path, body string) {
	t.Helper()
	Check(t, b.Request(http.MethodPut, path, body, nil))
}

// Vhost creates an empty vhost, which is removed when the test ends.
func (b *Broker) Vhost(t testing.TB) string {
	t.Helper()
	return b.NamedVhost(t, fmt.Sprintf("v%d", names.Add(1)))
}

// NamedVhost is Vhost with a name of the test's choice.
func (b *Broker) NamedVhost(t testing.TB, name string) string {
	t.Helper()
	b.Put(t, Path("vhosts", name), "{}")
	b.Permit(t, "guest", name, ".*", ".*", ".*")
	t.Cleanup(func() { _ = b.Request(http.MethodDelete, Path("vhosts", name), "", nil) }) // the broker may be gone
	return name
}

// User creates a user with no permissions. tags are separated by commas.
func (b *Broker) User(t testing.TB, tags string) (name, password string) {
	t.Helper()
	name = fmt.Sprintf("user%d", names.Add(1))
	password = "s3cret-of-" + name
	b.Put(t, Path("users", name), fmt.Sprintf(`{"password":%q,"tags":%q}`, password, tags))
	return name, password
}

// Permit sets a user's permissions in a vhost.
func (b *Broker) Permit(t testing.TB, user, vhost, configure, write, read string) {
	t.Helper()
	body := Must(json.Marshal(map[string]string{"configure": configure, "write": write, "read": read}))(t)
	b.Put(t, Path("permissions", vhost, user), string(body))
}

// Channel opens a channel on a connection of its own, which is closed when the test ends.
func (b *Broker) Channel(t testing.TB, vhost string) *amqp.Channel {
	t.Helper()
	conn := Must(b.Connect(vhost))(t)
	t.Cleanup(func() { conn.Close() })
	return Must(conn.Channel())(t)
}

// OwnObjects names the exchanges and queues that Thumper has in a vhost.
// It leaves out read markers, which are expected to stay until they expire.
func (b *Broker) OwnObjects(t testing.TB, vhost string) (own []string) {
	t.Helper()
	for _, kind := range []string{"exchanges", "queues"} {
		var list []struct{ Name string }
		Check(t, b.Request(http.MethodGet, Path(kind, vhost)+"?disable_stats=true", "", &list))
		for _, item := range list {
			_, isLock, isDLQTool := topology.ParseDLQToolQueue(item.Name)
			isMarker := isDLQTool && !isLock
			if strings.HasPrefix(item.Name, model.OwnPrefix) && !isMarker {
				own = append(own, item.Name)
			}
		}
	}
	return own
}
