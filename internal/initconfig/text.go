package initconfig

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

const heading = `# yaml-language-server: $schema=%s
#
# Drafted by thumper init from RabbitMQ %s. It works as it stands:
#
#   export RABBITMQ_PASSWORD=...
#   thumper check --config thumper.yml
#   thumper serve --config thumper.yml
#
# Then add your teams under owners, and name one in each contract.
`

const owners = `
# Until an owner has a receiver, its alerts go to the log and the page.
# slack:
#   token: ${SLACK_BOT_TOKEN}
owners:
  - name: platform
    # slack: {webhook_url: "${SLACK_WEBHOOK_URL}"}
  # - name: payments
  #   slack: {channel: "#payments-alerts", mention: S0123ABCD}

# Is told about nodes, the cluster, and every queue with no other owner.
default_owner: platform

# critical: confirmed, survives a node's loss, waits 1m at most, mentions people.
# standard: survives a restart, waits 10m at most. best-effort: promises nothing.
defaults:
  tier: standard

# The most specific glob wins. Retry and dead-letter queues follow their work queue.
# A contract also takes tier, runbook, max_ready, max_wait, min_consumers and more.
contracts:
`

// String is the draft as YAML. It holds no secret.
func (d *Draft) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, heading, config.SchemaURL, d.version)
	d.writeCluster(&out)
	out.WriteString(owners)
	for i, c := range d.contracts {
		if i > 0 {
			out.WriteString("\n")
		}
		c.write(&out)
	}
	if len(d.contracts) == 0 {
		out.WriteString("  # - queues: \"orders.*\"\n  #   owner: payments\n  #   tier: critical\n")
	}
	if d.left > 0 {
		fmt.Fprintf(&out, "\n# Not named above, being temporary or too many to list: %s.\n", display.Plural(int64(d.left), "queue"))
	}
	for _, problem := range d.Unseen {
		fmt.Fprintf(&out, "\n# Not seen: %s\n", comment(problem.Error()))
	}
	return out.String()
}

// Summary says in one line what the draft covers.
func (d *Draft) Summary() string {
	return fmt.Sprintf("Drafted %s for %s.", display.Plural(int64(len(d.contracts)), "contract"), display.Plural(int64(d.covered), "queue"))
}

func (d *Draft) writeCluster(out *strings.Builder) {
	out.WriteString("\nclusters:\n  - name: default\n")
	fmt.Fprintf(out, "    urls: %s # list every node, to fail over\n", list(d.cluster.URLs))
	fmt.Fprintf(out, "    # amqp: %s # for live probes, taps, dlq and drill\n", list([]string{likelyAMQP(d.cluster)}))
	fmt.Fprintf(out, "    username: %s\n    password: ${RABBITMQ_PASSWORD:-} # or password_file\n", scalar(d.cluster.Username))
	if d.certificates != (Certificates{}) {
		out.WriteString("    tls:\n")
	}
	for _, file := range [][2]string{{"ca_file", d.certificates.CA}, {"cert_file", d.certificates.Cert}, {"key_file", d.certificates.Key}} {
		// The config may be saved in another folder, where a relative path would mean another file.
		if path, err := filepath.Abs(file[1]); file[1] != "" && err == nil {
			fmt.Fprintf(out, "      %s: %s\n", file[0], scalar(path))
		}
	}
}

func likelyAMQP(cluster model.Cluster) string {
	api, err := url.Parse(cluster.UIURL)
	switch {
	case err != nil || api.Host == "":
		return "amqp://localhost:5672"
	case api.Scheme == "https":
		return "amqps://" + net.JoinHostPort(api.Hostname(), "5671")
	}
	return "amqp://" + net.JoinHostPort(api.Hostname(), "5672")
}

func (c *contract) write(out *strings.Builder) {
	if slices.ContainsFunc(c.globs, func(g model.Glob) bool { _, exact := g.Exact(); return !exact }) {
		fmt.Fprintf(out, "  # %s\n", comment(display.SomeOf(slices.Compact(slices.Sorted(slices.Values(c.queues))), 3)))
	}
	fmt.Fprintf(out, "  - queues: %s\n", list(c.globs))
	if len(c.vhosts) > 0 {
		var vhosts []model.Glob
		for _, name := range c.vhosts {
			vhosts = append(vhosts, model.Literal(name))
		}
		fmt.Fprintf(out, "    vhost: %s\n", list(vhosts))
	}
	out.WriteString("    owner: platform # change to the team that answers for it\n")
	for _, line := range terms[c.kind] {
		fmt.Fprintf(out, "    %s\n", line)
	}
}

// list wraps a long list over several lines.
func list[T ~string](values []T) string {
	const width = 80
	var out strings.Builder
	line := 0
	for i, value := range values {
		text := scalar(string(value))
		switch {
		case i > 0 && line+len(text) > width:
			out.WriteString(",\n      ")
			line = 0
		case i > 0:
			out.WriteString(", ")
		}
		out.WriteString(text)
		line += len(text) + 2
	}
	return "[" + out.String() + "]"
}

var (
	bare     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	reserved = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// scalar writes text so that the config reads it back unchanged, and takes none of it for a variable.
func scalar(text string) string {
	if bare.MatchString(text) && !reserved.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// comment keeps text on one line, and to characters that YAML allows.
func comment(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
