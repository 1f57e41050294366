package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// BrokerOptions configure a broker. The zero value gives the default broker.
type BrokerOptions struct {
	// Version is a conda-forge version or "debian". It defaults to
	// $THUMPER_RABBITMQ, then to what scripts/need picks.
	Version string
	// Config is added to rabbitmq.conf.
	Config string
	// Plugins are enabled in addition to rabbitmq_management.
	Plugins []string
	// AllProtocols adds AMQP 1.0, MQTT and the stream protocol.
	AllProtocols bool
	// Prometheus enables the Prometheus plugin.
	Prometheus bool
	// RealStats keeps the broker's 5 s statistics interval. Tests shorten it, to wait less.
	RealStats bool
	// Namespace and Host put the node in a network namespace, at that address.
	Namespace, Host string
	// Join makes it the second node of that broker's cluster, on loopback. Close it before the first.
	Join *Broker
}

// Broker is a temporary RabbitMQ node. Its administrator is guest, with password guest.
type Broker struct {
	Node string
	// URL is the management API's base, and AMQP the address for clients; neither has credentials.
	URL, AMQP string
	// AMQPAddress and HTTPAddress are the same as host:port.
	AMQPAddress, HTTPAddress string
	// MetricsURL is the Prometheus plugin's base, if that is enabled.
	MetricsURL string
	// MQTTAddress and StreamAddress are set with AllProtocols.
	MQTTAddress, StreamAddress string
	Version                    model.Version
	Dir                        string

	sbin         string
	prefix       []string
	env          []string
	epmdPort     int
	epmd, server *Process
}

// epmdInNamespace is shared by the nodes of a cluster, which must agree on it.
const epmdInNamespace = 4369

const defaultMetricsPort = 15692

// StartBroker installs RabbitMQ if it is missing, starts it and waits until it answers. Call Close.
func StartBroker(ctx context.Context, options BrokerOptions) (*Broker, error) {
	server, err := Program("rabbitmq-server", cmp.Or(options.Version, os.Getenv("THUMPER_RABBITMQ")))
	if err != nil {
		return nil, err
	}
	if server, err = filepath.EvalSymlinks(server); err != nil {
		return nil, err
	}
	b := &Broker{sbin: filepath.Dir(server)}
	if b.Dir, err = os.MkdirTemp("", "thumper-rabbitmq-"); err != nil {
		return nil, err
	}
	if err = b.configure(options); err == nil {
		err = b.Start(ctx)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) configure(options BrokerOptions) error {
	host, epmdPort := "127.0.0.1", FreePort()
	b.Node = "rabbit@localhost"
	if options.Namespace != "" {
		host, epmdPort = options.Host, epmdInNamespace
		b.Node, b.prefix = "rabbit@"+host, []string{"ip", "netns", "exec", options.Namespace}
	}
	if first := options.Join; first != nil {
		epmdPort, b.Node = first.epmdPort, "second@localhost"
		options.Config += fmt.Sprintf(`
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = %s
cluster_formation.classic_config.nodes.2 = %s`, first.Node, b.Node)
	}
	b.epmdPort = epmdPort
	httpPort := FreePort()
	b.AMQPAddress, b.HTTPAddress = fmt.Sprintf("%s:%d", host, FreePort()), fmt.Sprintf("%s:%d", host, httpPort)
	b.URL, b.AMQP = "http://"+b.HTTPAddress, "amqp://"+b.AMQPAddress

	config := fmt.Sprintf("listeners.tcp.default = %s\nloopback_users = none\n", b.AMQPAddress)
	config += fmt.Sprintf("management.tcp.ip = %s\nmanagement.tcp.port = %d\n", host, httpPort)
	if !options.RealStats {
		config += "collect_statistics_interval = 500\n"
		for _, policy := range []string{"global.minute", "basic.minute", "detailed.10"} {
			config += "management.sample_retention_policies." + policy + " = 1\n"
		}
	}
	plugins := strings.Join(append([]string{"rabbitmq_management"}, options.Plugins...), ",")
	if options.Prometheus {
		port := FreePort()
		if options.Namespace != "" {
			port = defaultMetricsPort
		}
		plugins, b.MetricsURL = plugins+",rabbitmq_prometheus", fmt.Sprintf("http://%s:%d", host, port)
		config += fmt.Sprintf("prometheus.tcp.ip = %s\nprometheus.tcp.port = %d\n", host, port)
	}
	if options.AllProtocols {
		plugins += ",rabbitmq_amqp1_0,rabbitmq_mqtt,rabbitmq_stream_management"
		streamPort := FreePort()
		b.MQTTAddress, b.StreamAddress = fmt.Sprintf("%s:%d", host, FreePort()), fmt.Sprintf("%s:%d", host, streamPort)
		config += fmt.Sprintf("mqtt.listeners.tcp.1 = %s\nstream.listeners.tcp.1 = %s\n", b.MQTTAddress, b.StreamAddress)
		config += fmt.Sprintf("stream.advertised_host = %s\nstream.advertised_port = %d\n", host, streamPort)
	}
	for name, content := range map[string]string{
		"rabbitmq.conf":   config + options.Config + "\n",
		"enabled_plugins": "[" + plugins + "].\n",
		".erlang.cookie":  erlangCookie(),
	} {
		if err := os.WriteFile(filepath.Join(b.Dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}

	// Erlang is installed next to RabbitMQ, in conda's layout and in Debian's.
	prefix, _, _ := strings.Cut(b.sbin, "/lib/rabbitmq/")
	libraries, _ := filepath.Glob(prefix + "/lib/*-linux-gnu") // the pattern is well formed
	listenOn := "-kernel inet_dist_use_interface {" + strings.ReplaceAll(host, ".", ",") + "}"
	b.env = append(os.Environ(),
		"HOME="+b.Dir, "LANG=C.UTF-8", "LC_ALL=C.UTF-8",
		"PATH="+prefix+"/lib/erlang/bin:"+os.Getenv("PATH"), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"),
		"ERL_EPMD_PORT="+strconv.Itoa(epmdPort), "ERL_EPMD_ADDRESS="+host, "ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_NODENAME="+b.Node, "RABBITMQ_USE_LONGNAME="+strconv.FormatBool(options.Namespace != ""),
		"RABBITMQ_DIST_PORT="+strconv.Itoa(FreePort()),
		"RABBITMQ_CONFIG_FILE="+b.Dir+"/rabbitmq.conf", "RABBITMQ_CONF_ENV_FILE="+b.Dir+"/none",
		"RABBITMQ_ADVANCED_CONFIG_FILE="+b.Dir+"/advanced.config",
		"RABBITMQ_ENABLED_PLUGINS_FILE="+b.Dir+"/enabled_plugins",
		"RABBITMQ_MNESIA_BASE="+b.Dir+"/data", "RABBITMQ_LOG_BASE="+b.Dir+"/log", "RABBITMQ_PID_FILE="+b.Dir+"/pid",
		"RABBITMQ_PLUGINS_DIR="+filepath.Join(b.sbin, "..", "plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none "+listenOn,
		"RABBITMQ_CTL_ERL_ARGS=+sbwt none "+listenOn,
	)
	var err error
	if options.Join == nil {
		b.epmd, err = Start(b.command("sh", "-c", "exec epmd"))
	}
	return err
}

func (b *Broker) command(args ...string) *exec.Cmd {
	args = append(b.prefix[:len(b.prefix):len(b.prefix)], args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Dir = b.env, b.Dir
	return cmd
}

// Launch starts a stopped broker again, with its data and its ports, and does not wait.
func (b *Broker) Launch() (err error) {
	b.server, err = Start(b.command(filepath.Join(b.sbin, "rabbitmq-server")))
	return err
}

// Start is Launch, then Await.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.Launch(); err != nil {
		return err
	}
	return b.Await(ctx)
}

// Await waits until the management API and AMQP both answer.
func (b *Broker) Await(ctx context.Context) error {
	return b.server.Await(ctx, func() error {
		if err := Listening(b.AMQPAddress); err != nil {
			return err
		}
		var overview struct {
			Version model.Version `json:"rabbitmq_version"`
		}
		err := b.Request(http.MethodGet, "overview", "", &overview)
		b.Version = overview.Version
		return err
	})
}

// Stop shuts the node down cleanly.
func (b *Broker) Stop() { b.server.Stop() }

// Kill sends SIGKILL to the node.
func (b *Broker) Kill() { b.server.Kill() }

// Pid is the ID of the Erlang VM.
func (b *Broker) Pid() (int, error) {
	text, err := os.ReadFile(filepath.Join(b.Dir, "pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Close kills the node and removes its data.
func (b *Broker) Close() {
	for _, p := range []*Process{b.server, b.epmd} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(b.Dir) // it is a temporary directory
}

// Tool prepares one of RabbitMQ's commands, such as rabbitmq-upgrade, for this node.
func (b *Broker) Tool(name string, args ...string) *exec.Cmd {
	return b.command(append([]string{filepath.Join(b.sbin, name)}, args...)...)
}

// Shell prepares a shell command in which rabbitmqctl controls this node.
func (b *Broker) Shell(script string) *exec.Cmd {
	return b.command("sh", "-c", "PATH="+display.ShellQuote(b.sbin)+`:"$PATH"; `+script)
}

// Ctl runs rabbitmqctl, which takes about a second.
func (b *Broker) Ctl(args ...string) (string, error) {
	out, err := b.Tool("rabbitmqctl", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

// erlangCookie is shared by one process's brokers, so that they can form a cluster.
var erlangCookie = sync.OnceValue(rand.Text)
