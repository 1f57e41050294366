package config

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

var tiers = []model.Tier{model.CriticalTier, model.StandardTier, model.BestEffortTier}

// contractResolver takes each value from the contract, else from the defaults, else from the tier.
type contractResolver struct {
	*loader
	config   *Config
	defaults *contractKeys
}

func (r contractResolver) contracts(sections []contractSection) model.Contracts {
	all := model.Contracts{Defaults: new(r.resolve(&contractKeys{}))}
	r.checkTap(r.defaults, nil)
	for _, s := range sections {
		c := r.resolve(&s.contractKeys)
		c.Queues, c.Vhost, c.Cluster, c.Role = s.Queues, s.Vhost, s.Cluster, s.Role
		if s.state("queues") == omitted {
			r.add(s.at("queues"), "contracts: queues is empty")
		}
		r.checkClusters(s.at("cluster"), s.Cluster, r.config.Clusters)
		r.checkTap(&s.contractKeys, s.Cluster)
		r.checkContractRules(&s.contractKeys)
		all.List = append(all.List, &c)
	}
	return all
}

func (r contractResolver) resolve(own *contractKeys) model.Contract {
	r.checkOwner(own.at("owner"), own.Owner)
	tier := cmp.Or(own.Tier, r.defaults.Tier, model.StandardTier)
	c := model.TierContract(tier)
	c.Owner, c.Source = r.config.Routing.DefaultOwner, own.start.String()
	setsProcessing := false
	for _, f := range fieldsOf(reflect.TypeFor[contractKeys]()) {
		value := reflect.ValueOf(&c).Elem().FieldByName(f.Name)
		byDefault := reflect.ValueOf(r.defaults).Elem().FieldByIndex(f.Index)
		switch {
		case f.key == "disable" || f.key == "rules" || f.key == "notify": // see below
		case own.hasValue(f.key):
			value.Set(reflect.ValueOf(own).Elem().FieldByIndex(f.Index))
			c.OwnKeys = append(c.OwnKeys, f.key)
		case r.defaults.hasValue(f.key) && r.defaultApplies(tier, f.key, byDefault, value):
			value.Set(byDefault)
		default:
			continue
		}
		setsProcessing = setsProcessing || f.key == "max_processing"
	}
	if !setsProcessing {
		c.MaxProcessing = c.MaxWait
	}
	if len(own.Disable) > 0 || !own.hasValue("disable") {
		c.Disable = model.Rules(r.defaults.Disable...) | model.Rules(own.Disable...)
	}
	for _, keys := range []*contractKeys{r.defaults, own} {
		if keys.hasValue("notify") {
			c.NotifyOff = !keys.Notify
		}
	}
	r.resolveRules(&c, own)
	return c
}

// keysForEveryTier do not change how strictly a queue is checked.
var keysForEveryTier = []string{
	"owner", "runbook", "dead_letter_queue", "resolve_after", "on_demand", "holds_messages", "tap",
}

// defaultApplies is false for a default that would undo a contract's choice of another
// tier: defaults never loosen a stricter tier, and give best-effort no limits.
func (r contractResolver) defaultApplies(tier model.Tier, key string, byDefault, byTier reflect.Value) bool {
	defaultTier := cmp.Or(r.defaults.Tier, model.StandardTier)
	switch {
	case tier == defaultTier || slices.Contains(keysForEveryTier, key):
		return true
	case key == "tier":
		return false
	case tier == model.BestEffortTier:
		return key == "for"
	}
	return !tier.Stricter(defaultTier) || looseness(key, byDefault) <= looseness(key, byTier)
}

// looseness orders the values of one key. A limit that is off is the loosest.
func looseness(key string, value reflect.Value) float64 {
	switch v := value.Interface().(type) {
	case time.Duration:
		if v > 0 || key == "for" {
			return float64(v)
		}
	case model.Count:
		if v.Known {
			return float64(v.Value)
		}
	case model.DeadLetterLimit: // a tier allows none, and even a rate of 0 ignores those that are already there
		if v.Count.Known && !v.OfArrivals() {
			return float64(v.Count.Value)
		}
	case model.Maybe[float64]:
		return v.Or(math.Inf(1))
	case []model.LossCause:
		return float64(len(v))
	default: // the choices of every other key are listed with the strictest first
		return float64(slices.Index(kinds[key].choices, value.String()))
	}
	return math.Inf(1)
}

func (r contractResolver) checkTap(keys *contractKeys, clusters model.Globs) {
	for _, c := range r.config.Clusters {
		if keys.Tap && len(c.AMQP) == 0 && clusters.Match(c.Name) && !r.withoutSecrets {
			advice := "add amqp to cluster " + quote(c.Name)
			if r.path == "" {
				advice = "set THUMPER_CLUSTER_AMQP"
			}
			r.add(keys.at("tap"), "tap needs an AMQP connection; %s", advice)
		}
	}
}
