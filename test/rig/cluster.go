package rig

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// isolatedVariable is set in the process that Isolated starts.
const isolatedVariable = "THUMPER_TEST_ISOLATED"

// Isolated reports whether this process has its own network namespace. If not, it runs the test
// again in a process that has one, and the caller should return. The namespace has no route to the
// machine's network, and the kernel removes it however the test ends. It needs Linux. Nothing can be
// downloaded inside it, so install what the test needs first.
func Isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	Must(Program("ip"))(t)
	Must(Program("nft"))(t)
	Thumper(t) // fetches its modules
	var only []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		only = append(only, "^"+regexp.QuoteMeta(name)+"$")
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(only) {
		only = append(only, asked[len(only):]...)
	}
	// ip keeps the names of namespaces under /run.
	const setUp = `mount -t tmpfs tmpfs /run && ip link set lo up && exec "$@"`
	cmd := exec.Command("unshare", "--map-root-user", "--net", "--mount", "sh", "-c", setUp,
		"sh", os.Args[0], "-test.v", "-test.run", strings.Join(only, "/"))
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if code := Must(Start(cmd))(t).ExitCode(); code != 0 {
		t.Errorf("the isolated run ended with code %d", code)
	}
	return false
}

// Cluster is several RabbitMQ nodes.
type Cluster struct {
	Nodes []*Broker
}

const (
	clusterSize = 3
	// bridgeHost is where the test and Thumper are. The subnet is reserved for documentation.
	bridgeHost = "198.51.100.254"
)

func nodeHost(i int) string      { return fmt.Sprint("198.51.100.", i+1) }
func nodeNamespace(i int) string { return fmt.Sprint("node", i+1) }

// NewCluster starts three nodes, each in a network namespace, joined by a bridge. The test must be Isolated.
func NewCluster(t testing.TB, options BrokerOptions) *Cluster {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("a cluster changes the network, so its test must be Isolated")
	}
	shell(t, "ip link add hub type bridge; ip address add "+bridgeHost+"/24 dev hub; ip link set hub up")
	for i := range clusterSize {
		shell(t, fmt.Sprintf(`ip netns add %[1]s
			ip link add %[1]s type veth peer name eth0 netns %[1]s; ip link set %[1]s master hub up
			ip -n %[1]s address add %[2]s/24 dev eth0; ip -n %[1]s link set eth0 up; ip -n %[1]s link set lo up`,
			nodeNamespace(i), nodeHost(i)))
		t.Cleanup(func() { shell(t, fmt.Sprintf("ip link delete %[1]s; ip netns delete %[1]s", nodeNamespace(i))) })
		options.Config += fmt.Sprintf("\ncluster_formation.classic_config.nodes.%d = rabbit@%s", i+1, nodeHost(i))
	}
	options.Config += "\ncluster_formation.peer_discovery_backend = classic_config"

	c, failures := &Cluster{Nodes: make([]*Broker, clusterSize)}, make([]error, clusterSize)
	var starting sync.WaitGroup
	for i := range c.Nodes {
		starting.Go(func() {
			nodeOptions := options
			nodeOptions.Namespace, nodeOptions.Host = nodeNamespace(i), nodeHost(i)
			c.Nodes[i], failures[i] = StartBroker(t.Context(), nodeOptions)
			if failures[i] == nil {
				t.Cleanup(c.Nodes[i].Close)
			}
		})
	}
	starting.Wait()
	Check(t, errors.Join(failures...))
	c.AwaitAllRunning(t)
	return c
}

// NewPair starts a cluster of two nodes on loopback. It needs no namespaces, and cannot be partitioned.
func NewPair(t testing.TB) *Cluster {
	t.Helper()
	first := NewBroker(t, BrokerOptions{})
	c := &Cluster{Nodes: []*Broker{first, NewBroker(t, BrokerOptions{Join: first})}}
	c.AwaitAllRunning(t)
	return c
}

// AwaitAllRunning waits until every node reports that all nodes are running.
func (c *Cluster) AwaitAllRunning(t testing.TB) {
	t.Helper()
	type node struct{ Running bool }
	for _, b := range c.Nodes {
		Eventually(t, b.Node+" sees the whole cluster", func() bool {
			var nodes []node
			err := b.Request(http.MethodGet, "nodes?columns=running", "", &nodes)
			return err == nil && len(nodes) == len(c.Nodes) && !slices.Contains(nodes, node{})
		})
	}
}

// Restart starts stopped nodes together, since one may wait for another.
func (c *Cluster) Restart(t testing.TB, nodes ...int) {
	t.Helper()
	for _, i := range nodes {
		Check(t, c.Nodes[i].Launch())
	}
	for _, i := range nodes {
		Check(t, c.Nodes[i].Await(t.Context()))
	}
	c.AwaitAllRunning(t)
}

// Partition silently drops all packets between a node and the others, until heal is called.
// Clients still reach every node.
func (c *Cluster) Partition(t testing.TB, node int) (heal func()) {
	t.Helper()
	nft := "ip netns exec " + nodeNamespace(node) + " nft "
	others := fmt.Sprintf("{ %s, %s }", nodeHost((node+1)%clusterSize), nodeHost((node+2)%clusterSize))
	shell(t, nft+fmt.Sprintf(`'table ip cut {
		chain in { type filter hook input priority 0; ip saddr %[1]s drop; }
		chain out { type filter hook output priority 0; ip daddr %[1]s drop; }
	}'`, others))
	return func() { shell(t, nft+"delete table ip cut") }
}

func shell(t testing.TB, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}
