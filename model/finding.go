package model

import "time"

// Finding is one breach of one rule. Within its subject, it is identified by
// Rule, Queue, Node, Part and Owner. Its texts are plain text and can contain
// unescaped text from users, so the code that shows them must escape them.
type Finding struct {
	Rule    Rule    `json:"rule"`
	Subject Subject `json:"subject"`
	// Vhost and Queue name the queue in breach, which may be the subject's DLQ.
	Vhost string `json:"vhost,omitempty"`
	Queue string `json:"queue,omitempty"`
	// Node is the node in breach.
	Node string `json:"node,omitempty"`
	// Part distinguishes breaches that are otherwise equal. It names an exchange, an app, a link or a resource.
	Part string `json:"part,omitempty"`

	Owner    string   `json:"owner"`
	Severity Severity `json:"severity"`
	// Summary is one line of evidence, Cause the likely reason, Fix the next
	// step in words, and Command a shell command for that step, if there is one.
	Summary string `json:"summary"`
	Cause   string `json:"cause,omitempty"`
	Fix     string `json:"fix"`
	Command string `json:"command,omitempty"`
	Runbook string `json:"runbook,omitempty"`
	// MessageIDs are those of a few dead letters. Only the owner's receivers get them, so they are not in its JSON.
	MessageIDs []string `json:"-"`
	// Actions means that the server can act on the dead letters in Queue.
	Actions bool `json:"actions,omitempty"`
	// Connection is the broker's name for the first connection that the texts name. It is used for a link.
	Connection string `json:"connection,omitempty"`
	// Change is what Command does, if it can be combined with the commands for other queues.
	Change *Change `json:"-"`

	// Value is worse when higher. Limit is the limit that it is compared with, if there is one.
	Value float64        `json:"value"`
	Limit Maybe[float64] `json:"limit"`
	Unit  Unit           `json:"unit,omitempty"`
	// Span is the period in which Value was counted, if the limit is a rate or a share.
	Span time.Duration `json:"span_ns,omitempty"`
	// Trend holds recent values at equal intervals, oldest first.
	Trend []float32 `json:"trend,omitempty"`
	// LastArrival is when a dead letter last arrived. It is zero if none has arrived since watching began.
	LastArrival time.Time `json:"last_arrival,omitzero"`

	// For and ResolveAfter are its timers. A finding with For 0 fires at once.
	For          time.Duration `json:"for_ns"`
	ResolveAfter time.Duration `json:"resolve_after_ns"`
	// Settings are what its contract sets for its rule, or nil. Judgement.ApplyRuleSettings applies them.
	Settings *RuleSettings `json:"-"`
	// Overdue is how long the breach is known to have lasted, perhaps under another rule. It counts towards For.
	Overdue time.Duration `json:"-"`
	// OwnClock means that only Overdue counts, and not the time for which the finding has been pending.
	OwnClock bool `json:"-"`
	// From and To are the first and last evidence, if the rule knows that it is from before this verdict.
	From time.Time `json:"-"`
	To   time.Time `json:"-"`
	// Delay is how much older than usual the numbers are, on average, because the broker's statistics are slow.
	Delay time.Duration `json:"-"`
	// Audit findings go to a digest, and open no incident.
	Audit bool `json:"audit,omitempty"`
	// Uncovered marks a queue that no contract covers.
	Uncovered bool `json:"uncovered,omitempty"`
	// NotifyOff means that its contract has notify: false. It is judged and shown, and nothing is sent.
	NotifyOff bool `json:"notify_off,omitempty"`
	// Host is the node that hosts the queue. It is used to fold a symptom into its cause.
	Host string `json:"host,omitempty"`
	// Members are the nodes of a replicated queue that is down or misses a replica. They are used like Host.
	Members []string `json:"members,omitempty"`
}

// LastedFor records that the evidence goes back at least that long.
func (f *Finding) LastedFor(now time.Time, d time.Duration) {
	if from := now.Add(-d); f.From.IsZero() || from.Before(f.From) {
		f.From = from
	}
}

// QueueID names the queue that the finding is about. Its Name is empty if there is none.
func (f *Finding) QueueID() QueueID {
	if f.Queue == "" && f.Subject.Kind == QueueSubject {
		return QueueID{Vhost: f.Subject.Vhost, Name: f.Subject.Name}
	}
	return QueueID{Vhost: f.Vhost, Name: f.Queue}
}

// Place is the queue that the finding is about, or else its subject.
func (f *Finding) Place() Subject {
	if f.Queue == "" {
		return f.Subject
	}
	return Subject{Kind: QueueSubject, Cluster: f.Subject.Cluster, Vhost: f.Vhost, Name: f.Queue}
}

// Finding starts a finding with what the contract says about every breach.
// notify: false is for queues and apps. In the defaults, it must not hide a failure of the broker or of Thumper.
func (c *Contract) Finding(rule Rule, subject Subject) Finding {
	notifyOff := c.NotifyOff && (subject.Kind == QueueSubject || subject.Kind == AppSubject || rule == Unroutable)
	return Finding{
		Rule: rule, Subject: subject, Owner: c.Owner, Severity: c.Severity, Runbook: c.Runbook,
		For: c.For, ResolveAfter: c.ResolveAfter, Settings: c.Rules[rule], NotifyOff: notifyOff,
	}
}

// Finding starts a finding about the queue.
func (p *Profile) Finding(rule Rule) Finding {
	f := p.Contract.Finding(rule, p.Subject)
	f.Vhost, f.Queue, f.Uncovered = p.ID.Vhost, p.ID.Name, !p.HasContract
	return f
}

// Judgement is the verdict of some rules on one subject, from one new observation.
// A rule in Judged is ok unless it has an entry in Breaches. If a rule is also in
// Unknown, each of its breaches that is not listed is unknown instead of ok.
type Judgement struct {
	Subject  Subject
	Judged   RuleSet
	Unknown  RuleSet
	Breaches []Finding
	// Partial rules look further back than their input is valid, which is since ValidSince.
	// Their ok cannot end a finding that last breached before that.
	Partial    RuleSet
	ValidSince time.Time
	// Stuck rules are about work that is not done, and the queue has made no progress.
	// Their ok neither starts nor completes a recovery.
	Stuck RuleSet
	// StaleAfter is the longest gap since the last judgement that counts as watched time.
	StaleAfter time.Duration
}

// Unit is what a finding's value measures. A finding with no unit has no value.
type Unit string

// The units.
const (
	Messages    Unit = "message"
	Consumers   Unit = "consumer"
	Connections Unit = "connection"
	Seconds     Unit = "seconds"
	Bytes       Unit = "bytes"
	Ratio       Unit = "ratio"
)
