package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/display/auditgroup"
	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/model"
)

// Result is what a check found. Its JSON is public, and never has null in place of a list.
type Result struct {
	// Findings are sorted by owner, worst first. Queues are sorted by cluster, vhost and name.
	Findings []Finding `json:"findings"`
	Queues   []Queue   `json:"queues"`
	Clusters []Cluster `json:"clusters"`
	// IdleContracts apply to no queue.
	IdleContracts []IdleContract `json:"idle_contracts"`
	Unseen        []Unseen       `json:"unseen"`
	Notes         []string       `json:"notes"`

	config *config.Config
}

// Finding is one breach, or the audit breaches that have the same cause.
type Finding struct {
	Rule     model.Rule     `json:"rule"`
	Cluster  string         `json:"cluster"`
	Vhost    string         `json:"vhost"`
	Queue    string         `json:"queue"`
	Node     string         `json:"node"`
	Owner    string         `json:"owner"`
	Severity model.Severity `json:"severity"`
	Summary  string         `json:"summary"`
	Fix      string         `json:"fix"`
	Cause    string         `json:"cause,omitempty"`
	Command  string         `json:"command,omitempty"`
	Runbook  string         `json:"runbook,omitempty"`
	Audit    bool           `json:"audit"`
	Subject  model.Subject  `json:"subject"`
	// NotifyOff means that its contract has notify: false.
	NotifyOff bool `json:"notify_off,omitempty"`
	// Line is the line of the definitions file.
	Line int `json:"line,omitempty"`
	// Queues are all the queues that have this finding. Vhost, Queue, Subject and Summary are those of the first.
	Queues []auditgroup.Queue `json:"queues"`

	group auditgroup.Group
}

// Queue is one watched queue.
type Queue struct {
	Cluster string     `json:"cluster"`
	Vhost   string     `json:"vhost"`
	Name    string     `json:"name"`
	Role    model.Role `json:"role"`
	// RoleReason says why it has that role.
	RoleReason string          `json:"role_reason"`
	Owner      string          `json:"owner"`
	Tier       model.Tier      `json:"tier"`
	Type       model.QueueType `json:"type"`
	// Contract is "file:line", or "" if no contract covers the queue.
	Contract string `json:"contract"`
	// NotifyOff means that its contract has notify: false.
	NotifyOff bool `json:"notify_off,omitempty"`
	// DeadLetterRoute says whether the broker's dead letters reach a queue.
	DeadLetterRoute  model.Reach `json:"dead_letter_route"`
	RetryQueues      []string    `json:"retry_queues,omitempty"`
	DeadLetterQueues []string    `json:"dead_letter_queues,omitempty"`
	// Unknown are the audit rules that could not judge it, or a queue that is shown with it.
	Unknown []string `json:"unknown,omitempty"`

	// unjudged means that something about it is unknown, so that it may be unhealthy without a finding.
	unjudged  bool
	profile   *model.Profile
	inventory *model.Inventory
}

// Cluster is one checked cluster.
type Cluster struct {
	Name string `json:"name"`
	// Seen is false if its queues or its topology could not be read, or if anything about a file is unknown.
	Seen          bool          `json:"seen"`
	Version       model.Version `json:"version"`
	TargetVersion model.Version `json:"target_version,omitzero"`
	// Definitions is the file that was read instead of the cluster.
	Definitions string `json:"definitions,omitempty"`
	// Numbers says where the queues' numbers come from, and why.
	Numbers string `json:"numbers,omitempty"`
	// StatisticsNeedless means that the management statistics are on, and that every limit could be judged without them.
	StatisticsNeedless bool `json:"statistics_needless,omitempty"`
}

// IdleContract is a contract that applies to no queue.
type IdleContract struct {
	Source string      `json:"source"`
	Queues model.Globs `json:"queues"`
	Owner  string      `json:"owner"`
	// Shadowed means that it matches queues, but another contract wins for each of them.
	Shadowed bool `json:"shadowed"`
}

// Unseen is something that could not be seen.
type Unseen struct {
	Cluster string `json:"cluster"`
	model.Problem
}

// Incomplete says what could not be seen, or returns "" if every cluster was seen.
func (r *Result) Incomplete() string {
	var names []string
	for _, c := range r.Clusters {
		switch {
		case c.Seen:
		case c.Definitions != "":
			return "could not judge all of " + c.Definitions
		default:
			names = append(names, c.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "could not read cluster " + strings.Join(names, ", ")
}

func newResult(cfg *config.Config, reports []*model.Report, targetVersion model.Version) *Result {
	r := emptyResult(cfg)
	for _, report := range reports {
		r.addReport(report, targetVersion, false)
	}
	return r.finish(reports)
}

func emptyResult(cfg *config.Config) *Result {
	return &Result{
		Findings: []Finding{}, Queues: []Queue{}, Clusters: []Cluster{}, Unseen: []Unseen{},
		Notes: append([]string{}, cfg.Notes...), config: cfg,
	}
}

// addReport adds a cluster. fromFile means that the report is about a definitions file.
func (r *Result) addReport(report *model.Report, targetVersion model.Version, fromFile bool) {
	seen := r.addSources(report, fromFile) && report.Up && report.Inventory != nil
	r.Clusters = append(r.Clusters, Cluster{
		Name: report.Cluster, Seen: seen, Version: report.Broker.Version, TargetVersion: targetVersion,
		Numbers: report.Sweep().Note, StatisticsNeedless: statisticsNeedless(report),
	})
	for _, tracked := range report.Findings {
		r.addFinding(auditgroup.Group{&tracked.Finding})
	}
	for _, group := range auditgroup.ByCause(report.Audit) {
		r.addFinding(group)
	}
	if report.Inventory != nil {
		r.addQueues(report, fromFile)
	}
}

// finish sorts the findings, and finds the idle contracts.
func (r *Result) finish(reports []*model.Report) *Result {
	var inventories []*model.Inventory
	for _, report := range reports {
		if report.Inventory != nil {
			inventories = append(inventories, report.Inventory)
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.Owner, b.Owner), b.Severity.Rank()-a.Severity.Rank(),
			a.Subject.Compare(b.Subject), cmp.Compare(a.Rule, b.Rule))
	})
	r.IdleContracts = idleContracts(r.config.Contracts.List, inventories)
	return r
}

// statisticsNeedless is false if a stream has consumers, because the plugin has only their highest lag.
func statisticsNeedless(report *model.Report) bool {
	streamIsRead := func(q *model.QueueReport) bool {
		return q.Profile.Type == model.Stream && q.Stats.Consumers.Value > 0
	}
	return report.Plugin.InUse && !report.Broker.StatsOff && !slices.ContainsFunc(report.Queues, streamIsRead)
}

// addSources records what could not be read, and reports whether the topology was read.
func (r *Result) addSources(report *model.Report, fromFile bool) (topologyRead bool) {
	topologyRead = true
	problems := slices.Concat(report.Unseen, unknownResults(report, fromFile))
	for _, source := range report.Sources {
		if source.Problem != nil {
			problems = append(problems, *source.Problem)
			topologyRead = topologyRead && source.Source != model.TopologySource
		}
	}
	known := map[model.Problem]bool{}
	for _, problem := range problems {
		if !known[problem] {
			known[problem], r.Unseen = true, append(r.Unseen, Unseen{report.Cluster, problem})
		}
	}
	return topologyRead
}

// unknownResults lists the queues and audit rules that have no finding only because data is missing.
func unknownResults(report *model.Report, fromFile bool) (problems []model.Problem) {
	var uncounted, rules []string
	for _, q := range report.Queues {
		if !fromFile && lacksCounts(q) {
			uncounted = append(uncounted, q.Profile.ID.Name)
		}
	}
	if len(uncounted) > 0 {
		problems = append(problems, model.Problem{
			Reason: "the broker has no counts for " + display.SomeOf(uncounted, maxNamesListed),
			Fix:    "A new or restarted queue has them within 10 seconds.",
		})
	}
	for rule := range model.AuditRules.All() {
		if report.Up && report.Unknown[rule] > 0 {
			rules = append(rules, rule.String()+" for "+display.Plural(int64(report.Unknown[rule]), "queue"))
		}
	}
	if len(rules) > 0 {
		problems = append(problems, model.Problem{Reason: "there is too little data to judge " + strings.Join(rules, ", ")})
	}
	return problems
}

func lacksCounts(q *model.QueueReport) bool {
	return !q.Stats.Ready.Known && q.Profile.Role != model.StreamRole
}

func (r *Result) addFinding(group auditgroup.Group) {
	f := group.Finding()
	r.Findings = append(r.Findings, Finding{
		Rule: f.Rule, Cluster: f.Subject.Cluster, Vhost: f.Vhost, Queue: f.Queue, Node: f.Node, Owner: f.Owner,
		Severity: f.Severity, Summary: f.Summary, Fix: f.Fix, Cause: f.Cause, Command: f.Command, Runbook: f.Runbook,
		Audit: f.Audit, NotifyOff: f.NotifyOff, Subject: f.Subject, Queues: group.Queues(), group: group,
	})
}

func (r *Result) addQueues(report *model.Report, fromFile bool) {
	inventory, first := report.Inventory, len(r.Queues)
	r.Queues = slices.Grow(r.Queues, len(inventory.Profiles))
	for _, p := range inventory.Profiles {
		r.Queues = append(r.Queues, Queue{
			Cluster: inventory.Cluster, Vhost: p.ID.Vhost, Name: p.ID.Name, Role: p.Role, Type: p.Type,
			Owner: p.Contract.Owner, Tier: p.Contract.Tier, Contract: p.Contract.Source, RoleReason: display.RoleReason(p),
			DeadLetterRoute: p.DeadLetterRoute.Reach, RetryQueues: names(p.RetryQueues), NotifyOff: p.Contract.NotifyOff,
			DeadLetterQueues: names(p.DeadLetterQueues), profile: p, inventory: inventory, unjudged: true,
		})
	}
	rules, added := model.AuditRules, r.Queues[first:]
	if fromFile {
		rules = definitionsRules
	}
	for _, reported := range report.Queues {
		for len(added) > 0 && added[0].profile.ID.Compare(reported.Profile.ID) < 0 {
			added = added[1:]
		}
		if len(added) > 0 && added[0].profile.ID == reported.Profile.ID {
			q, unknown := &added[0], reported.Unknown&rules
			if unknown != 0 {
				q.Unknown = unknown.Names()
			}
			q.unjudged = unknown != 0 || !q.profile.Resolved || !fromFile && lacksCounts(reported)
		}
	}
}

func names(queues []model.QueueID) (all []string) {
	for _, id := range queues {
		all = append(all, id.Name)
	}
	return all
}

// idleContracts finds the contracts that apply to no queue in any of the clusters that they are meant for.
func idleContracts(contracts []*model.Contract, inventories []*model.Inventory) []IdleContract {
	found := []IdleContract{}
	for _, c := range contracts {
		var unmatched, shadowed, used bool
		for _, inventory := range inventories {
			switch {
			case !c.Cluster.Match(inventory.Cluster):
			case slices.Contains(inventory.Unmatched, c):
				unmatched = true
			case slices.Contains(inventory.Shadowed, c):
				shadowed = true
			default:
				used = true
			}
		}
		if !used && (unmatched || shadowed) {
			found = append(found, IdleContract{Source: c.Source, Queues: c.Queues, Owner: c.Owner, Shadowed: shadowed})
		}
	}
	return found
}
