package slack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/rules/audit"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/topologytest"
)

// droppingDLQs returns the findings on n DLQs, whose shared policy has a TTL.
func droppingDLQs(n int) (findings []*model.Finding) {
	s := topologytest.New()
	s.Contract("payments", model.StandardTier, "*.dlq")
	s.Policy("dlqs", `\.dlq$`, 1, "message-ttl=86400000 queue-mode=lazy")
	for i := range n {
		s.Queue(fmt.Sprintf("orders%d.dlq", i))
	}
	audit.Judge(audit.Facts{Inventory: s.Resolve(), Snapshot: s.Snapshot(), Topology: s.Topology},
		func(j model.Judgement) { findings = append(findings, &j.Breaches[0]) })
	return findings
}

func TestAnAuditDigestHasTheWholeCommandOrSaysWhereItIs(t *testing.T) {
	w, all := newWorkspace(t), droppingDLQs(3000)
	for _, c := range []struct {
		findings []*model.Finding
		want     string
		commands int
	}{
		{all, `-- dlqs '\.dlq$' '{"queue-mode":"lazy"}'`, 1},
		// The others were posted before, are silenced, or have another owner. The shared policy must stay as it is.
		{all[:1], `--priority 2 --apply-to queues -- 'queue orders0.dlq' '^orders0\.dlq$'`, 1},
		{all[:2], `'^(orders0\.dlq|orders1\.dlq)$' '{"queue-mode":"lazy"}'`, 1},
		{all[1:], "To get it, run thumper check --all", 0},
	} {
		post := postOf(notify.AuditDigest)
		post.Audit = c.findings
		shown := w.send(w.channel, post).Shown
		rig.WantText(t, shown, ": 1 new finding\n", c.want)
		rig.Want(t, "commands", strings.Count(shown, "rabbitmqctl"), c.commands)
	}
}
