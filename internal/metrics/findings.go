package metrics

import (
	"hash/maphash"
	"strconv"

	"github.com/thumper/thumper/model"
)

var findingFamily = Family{
	"thumper_finding",
	"A breach of a rule; always 1. The state is pending or firing. An audit finding opens no incident. " +
		`notify="false" is there only if its contract sends nothing.`,
	[]string{"cluster", "vhost", "queue", "node", "app", "rule", "owner", "severity", "state", "audit", "notify"},
}

func renderFindings(r *model.Report) []block {
	return findingBlocks(r.Cluster, len(r.Findings), func(i int) (*model.Finding, model.State) {
		return &r.Findings[i].Finding, r.Findings[i].State
	})
}

func renderAudit(r *model.Report) []block {
	return findingBlocks(r.Cluster, len(r.Audit), func(i int) (*model.Finding, model.State) {
		return r.Audit[i], model.Firing
	})
}

// findingBlocks writes each series once: findings can have the same labels, and a repeat would fail the scrape.
func findingBlocks(cluster string, count int, get func(int) (*model.Finding, model.State)) (blocks []block) {
	var b blockBuilder
	var labels []byte
	seed, written := maphash.MakeSeed(), make(map[uint64]bool, count)
	for i := range count {
		f, state := get(i)
		app := ""
		if f.Subject.Kind == model.AppSubject {
			app = f.Subject.Name
		}
		labels = labels[:0]
		for n, value := range []string{
			cluster, f.Vhost, f.Queue, f.Node, app, f.Rule.String(), f.Owner,
			string(f.Severity), string(state), strconv.FormatBool(f.Audit),
		} {
			labels = appendLabel(labels, findingFamily.Labels[n], value)
		}
		if f.NotifyOff {
			labels = appendLabel(labels, "notify", "false")
		}
		if hash := maphash.Bytes(seed, labels); !written[hash] {
			written[hash] = true
			b.add(findingFamily.Name, labels, 1)
		}
		if (i+1)%blockSize == 0 || i+1 == count {
			blocks = append(blocks, b.flush())
		}
	}
	return blocks
}
