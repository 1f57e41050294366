package model

import "time"

// Tier is a named set of defaults for a contract.
type Tier string

// The tiers, strictest first.
const (
	CriticalTier   Tier = "critical"
	StandardTier   Tier = "standard"
	BestEffortTier Tier = "best-effort"
)

// Stricter reports whether t promises more than other.
func (t Tier) Stricter(other Tier) bool {
	return t != other && (t == CriticalTier || other == BestEffortTier)
}

// Publish says whether publishers wait for confirms, which makes a retry safe.
type Publish string

// Survives says which failure of the broker a message must survive.
type Survives string

// Ack says when consumers acknowledge, and so whether a message is retried after a consumer crashes.
type Ack string

// Failures says where a failed message goes.
type Failures string

// The values that a contract can have.
const (
	PublishConfirmed     Publish  = "confirmed"
	PublishFireAndForget Publish  = "fire-and-forget"
	SurvivesNodeLoss     Survives = "node-loss"
	SurvivesRestart      Survives = "restart"
	SurvivesNothing      Survives = "nothing"
	AckAfterWork         Ack      = "after-work"
	AckAuto              Ack      = "auto"
	FailuresDeadLetter   Failures = "dead-letter"
	FailuresDiscard      Failures = "discard"
)

// Contract is what some queues promise and who owns them. The tier's values and the config's defaults
// are already filled in. A zero duration or an absent number means that the limit is off.
type Contract struct {
	// Source is "file:line"; it is empty for the defaults.
	Source  string
	Queues  Globs
	Vhost   Globs
	Cluster Globs

	Owner   string
	Tier    Tier
	Runbook string
	// Role overrides the role that follows from the topology.
	Role Role

	Publish  Publish
	Survives Survives
	Ack      Ack
	Failures Failures
	// DeadLetterQueues are filled by the application. "{queue}" stands for the work queue's name.
	DeadLetterQueues []string
	// MayLose are the causes of loss that are intended.
	MayLose []LossCause

	MaxReady       Count
	MaxUnacked     Count
	MaxLag         Count
	MinConsumers   Count
	MaxDeadLetters DeadLetterLimit
	MaxLost        Count
	MaxUnroutable  Count
	MaxWait        time.Duration
	MaxProcessing  time.Duration
	MaxSilence     time.Duration
	MaxConfirmP99  time.Duration
	MaxErrorRatio  Maybe[float64]
	MaxRetryRatio  Maybe[float64]

	For          time.Duration
	ResolveAfter time.Duration
	Severity     Severity
	// Rules replace Severity and For for single rules. No value is nil.
	Rules map[Rule]*RuleSettings
	// NotifyOff means notify: false.
	NotifyOff bool

	OnDemand      bool
	HoldsMessages bool
	Tap           bool
	Disable       RuleSet

	// OwnKeys are the keys that the contract itself sets, and does not take from its tier or the defaults.
	// A rule's settings are listed as "rules.NAME".
	OwnKeys []string
}

// TierContract returns what a tier promises unless a contract says otherwise.
// An unknown tier counts as standard.
func TierContract(tier Tier) Contract {
	c := Contract{
		Tier: BestEffortTier, Severity: Warning, For: 15 * time.Minute, ResolveAfter: time.Minute,
		Publish: PublishFireAndForget, Survives: SurvivesNothing, Ack: AckAuto, Failures: FailuresDiscard,
	}
	if tier == BestEffortTier {
		return c
	}
	c.Tier, c.For, c.MaxWait, c.MaxConfirmP99 = StandardTier, 2*time.Minute, 10*time.Minute, 5*time.Second
	c.Survives, c.Ack, c.Failures = SurvivesRestart, AckAfterWork, FailuresDeadLetter
	c.MaxDeadLetters.Count, c.MaxLost = Some[int64](0), Some[int64](0)
	c.MaxErrorRatio, c.MaxRetryRatio = Some(0.1), Some(0.25)
	if tier == CriticalTier {
		c.Tier, c.For, c.MaxWait, c.MaxConfirmP99 = CriticalTier, 30*time.Second, time.Minute, time.Second
		c.Severity, c.Publish, c.Survives = Critical, PublishConfirmed, SurvivesNodeLoss
		c.MaxErrorRatio, c.MaxRetryRatio = Some(0.05), Some(0.1)
	}
	c.MaxProcessing = c.MaxWait
	return c
}

// Contracts are all the contracts of a config.
type Contracts struct {
	List []*Contract
	// Defaults covers every other queue, and gives nodes and clusters their
	// timers. Its owner is the default owner.
	Defaults *Contract
}
