package check_test

import (
	"strings"
	"testing"

	"github.com/thumper/thumper/test/rig"
)

func TestOnlyAFileThatIsKnownToBeSoundPasses(t *testing.T) {
	const (
		discard = "contracts: {queues: '*', failures: discard}"
		plugin  = `"queues": [{"name": "q"}], "exchanges": [{"name": "x", "type": "x-delayed-message"}]`
		mirrors = `"rabbit_version": "3.13.7", "policies": [{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}]`
	)
	for name, c := range map[string]struct {
		contracts, members, flag string
		code                     int
		want                     string
	}{
		"an ignored type": {discard, `"queues": [{"name": "q", "type": "quorum"}]`, "", 1, "✗ q (classic,"},
		"a missing exchange": {discard, "\"queues\": [{\"name\": \"q\"}],\n\"bindings\": " +
			`[{"source": "x", "destination": "q", "destination_type": "queue", "routing_key": ""}]`,
			"", 1, "defs.json:2: the broker refuses"},
		"mirroring":        {discard, mirrors, "", 0, "No findings"},
		"mirroring on 4.2": {discard, mirrors, "--target-version=4.2", 1, "critical import-fails"},
		"a skipped queue": {discard, `"queues": [{"name": "spring.gen-1", "arguments": {"x-expires": 0}}]`,
			"", 1, "import-fails"},
		"an unwatched vhost": {discard, `"queues": [{"name": "q", "vhost": "other"}]`, "", 1, "import-fails"},
		"a contract that disables the rule": {"contracts: {queues: q, disable: [import-fails]}", `"queues": []`,
			"", 2, "import-fails"},
		"a tie": {discard, `"queues": [{"name": "q"}, {"name": "q2"}], "policies": [` +
			`{"name": "a", "pattern": "q", "definition": {"expires": 5}},` +
			`{"name": "b", "pattern": "", "definition": {"expires": 6}}]`, "", 2, "warning policy-tie on 2 queues"},
		"a cycle through a fanout": {"", `"queues": [` +
			`{"name": "a", "arguments": {"x-dead-letter-exchange": "amq.fanout", "x-dead-letter-routing-key": "a"}},` +
			`{"name": "b", "arguments": {"x-dead-letter-exchange": "", "x-message-ttl": 5}}], "bindings": [` +
			`{"source": "amq.fanout", "destination": "b", "destination_type": "queue", "routing_key": ""}]`,
			"", 1, "warning retry-cycle"},
		"a plugin":          {discard, plugin, "", 2, "pass --assume-plugins"},
		"an assumed plugin": {discard, plugin, "--assume-plugins", 0, "✓ q"},
		"an unknown pattern": {discard, `"queues": [{"name": "q"}], ` +
			`"policies": [{"name": "a", "pattern": "q++", "definition": {"expires": 5}}]`, "", 2, "? q (classic"},
		"an unknown route": {"contracts: {queues: q}", `"queues": [{"name": "dlq"}, ` +
			`{"name": "q", "arguments": {"x-dead-letter-exchange": "amq.match"}}], "bindings": [{"source": "amq.match", ` +
			`"destination": "dlq", "destination_type": "queue", "routing_key": "", "arguments": {"a": 1}}]`,
			"", 2, "? q (classic"},
	} {
		dir := t.TempDir()
		config := rig.WriteFile(t, dir, "thumper.yml", "clusters: {urls: 'http://u:p@unused', vhosts: /}\n"+c.contracts)
		args := []string{"check", "-c", config, "--definitions", rig.WriteFile(t, dir, "defs.json", "{"+c.members+"}")}
		got := thumper(t, append(args, strings.Fields(c.flag)...)...)
		if output := got.out + got.errors; got.code != c.code || !strings.Contains(output, c.want) {
			t.Errorf("%s: exit %d, want %d and %q:\n%s", name, got.code, c.code, c.want, output)
		}
	}
}
