package check

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/thumper/thumper/collector/definitions"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/topology"
)

// File is a definitions file to check.
type File struct {
	Name string
	io.Reader
	// AssumePlugins takes it as known that the broker accepts what the file has for plugins.
	AssumePlugins bool
}

// definitionsRules need only a definitions file, so an unknown result is worth reporting.
var definitionsRules = model.Rules(model.NoDeadLetterPath, model.DLQCanDrop, model.DeliveryLimitDrops,
	model.RetryCycle, model.NotDurable, model.QueueCanExpire)

// Definitions checks that a broker would import a file, and audits the result. It contacts nothing.
func Definitions(cfg *config.Config, file File, options monitor.OnceOptions) (*Result, error) {
	cluster, err := cfg.Cluster(options.Cluster)
	if err != nil {
		return nil, err
	}
	imported, err := definitions.Read(file, options.TargetVersion)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	snapshot, watched := imported.Snapshot, cluster.Vhosts.Match
	snapshot.Queues = slices.DeleteFunc(snapshot.Queues, func(q model.Queue) bool { return !watched(q.ID.Vhost) })
	snapshot.Vhosts = slices.DeleteFunc(snapshot.Vhosts, func(v model.Vhost) bool { return !watched(v.Name) })

	now := time.Now()
	report := *monitor.Judge(cfg, cluster.Name, []model.Observation{
		{Source: model.TopologySource, At: now, Period: time.Hour, Topology: imported.Topology},
		{Source: model.SweepSource, At: now, Period: time.Hour, Snapshot: snapshot},
	}, options)
	// A file has no statistics, nodes or clients, so their absence is not a finding.
	report.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f model.TrackedFinding) bool {
		return !model.AuditRules.Has(f.Rule) && f.Rule != model.QueueMissing
	})
	report.Sources, report.Unseen = nil, file.unknowns(imported)
	for rule := range (model.AllRules &^ definitionsRules).All() {
		report.Unknown[rule] = 0
	}

	result := emptyResult(cfg)
	result.addReport(&report, options.TargetVersion, true)
	for _, fault := range imported.Faults {
		result.addFault(file.Name, fault, report.Inventory)
	}
	result.Unseen = append(result.Unseen, unknownPolicies(report.Inventory)...)
	c := &result.Clusters[0]
	c.Definitions, c.Seen = file.Name, len(result.Unseen) == 0
	if c.Version == (model.Version{}) && c.TargetVersion == (model.Version{}) {
		v := topology.VersionOrDefault(c.Version)
		result.Notes = append(result.Notes, fmt.Sprintf("The file names no RabbitMQ version, so it is judged as %d.%d "+
			"would run it. For another version, pass --target-version.", v.Major, v.Minor))
	}
	return result.finish([]*model.Report{&report}), nil
}

func (f File) unknowns(imported *definitions.Import) (problems []model.Problem) {
	for _, unknown := range imported.Unknowns {
		if unknown.Plugin && f.AssumePlugins {
			continue
		}
		if unknown.Plugin {
			unknown.Fix = "If the broker has it, pass --assume-plugins."
		}
		unknown.Reason = fmt.Sprintf("%s:%d: %s", f.Name, unknown.Line, unknown.Reason)
		problems = append(problems, unknown.Problem)
	}
	return problems
}

// unknownPolicies lists the queues whose policy is unknown, even if their contracts disable the rules that need it.
func unknownPolicies(inventory *model.Inventory) []Unseen {
	var names []string
	for _, p := range inventory.Profiles {
		if !p.Resolved {
			names = append(names, p.ID.Name)
		}
	}
	if names == nil {
		return nil
	}
	reason := "it is not known which policy applies to " + display.SomeOf(names, maxNamesListed)
	return []Unseen{{inventory.Cluster, model.Problem{Reason: reason}}}
}

// addFault adds an import-fails finding. A contract decides only its owner, because one fault can stop the whole file.
func (r *Result) addFault(file string, fault definitions.Fault, inventory *model.Inventory) {
	subject := model.Subject{Kind: model.VhostSubject, Cluster: inventory.Cluster, Name: fault.Vhost}
	switch {
	case fault.Queue != "":
		subject.Kind, subject.Vhost, subject.Name = model.QueueSubject, fault.Vhost, fault.Queue
	case fault.Vhost == "":
		subject.Kind, subject.Name = model.ClusterSubject, inventory.Cluster
	}
	f := inventory.Defaults.Finding(model.ImportFails, subject)
	if p := inventory.Profile(model.QueueID{Vhost: fault.Vhost, Name: fault.Queue}); p != nil {
		f = p.Finding(model.ImportFails)
	}
	f.Vhost, f.Queue, f.Severity, f.Audit = fault.Vhost, fault.Queue, model.Critical, true
	f.Summary, f.Fix = fmt.Sprintf("%s:%d: %s", file, fault.Line, fault.Summary), fault.Fix
	r.addFinding(auditgroup.Group{&f})
	r.Findings[len(r.Findings)-1].Line = fault.Line
}
