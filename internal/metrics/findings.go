package metrics

import (
	"hash/maphash"
	"io"
	"strconv"
	"sync"

	"github.com/thumper/thumper/model"
)

var findingFamily = Family{
	"thumper_finding", "A breach of a rule; always 1. The state is pending or firing, and audit is true for one that opens no incident.",
	[]string{"cluster", "vhost", "queue", "node", "app", "rule", "owner", "severity", "state", "audit"},
}

var findingHeader = sync.OnceValue(findingFamily.header)

func renderFindings(cluster string, findings []model.TrackedFinding) *chunk {
	return compress(func(w io.Writer) {
		out := findingWriter{w: w, cluster: cluster}
		for i := range findings {
			out.write(&findings[i].Finding, findings[i].State)
		}
	})
}

func renderAudit(cluster string, findings []*model.Finding) *chunk {
	return compress(func(w io.Writer) {
		out := findingWriter{w: w, cluster: cluster}
		for _, f := range findings {
			out.write(f, model.Firing)
		}
	})
}

// findingWriter writes each series once: findings can differ in what is no label, and a repeat would fail the scrape.
type findingWriter struct {
	w       io.Writer
	cluster string
	line    []byte
	seed    maphash.Seed
	written map[uint64]bool
}

func (out *findingWriter) write(f *model.Finding, state model.State) {
	app := ""
	if f.Subject.Kind == model.AppSubject {
		app = f.Subject.Name
	}
	values := [...]string{
		out.cluster, f.Vhost, f.Queue, f.Node, app, f.Rule.String(), f.Owner, string(f.Severity), string(state), strconv.FormatBool(f.Audit),
	}
	line := append(append(out.line[:0], findingFamily.Name...), '{')
	for i, label := range findingFamily.Labels {
		line = appendLabel(line, label, values[i])
	}
	out.line = append(endLabels(line), '1', '\n')
	if out.written == nil {
		out.seed, out.written = maphash.MakeSeed(), map[uint64]bool{}
	}
	if sum := maphash.Bytes(out.seed, out.line); !out.written[sum] {
		out.written[sum] = true
		_, _ = out.w.Write(out.line)
	}
}
