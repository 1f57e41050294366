package config

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"

	"github.com/thumper/thumper/model"
)

// layer holds terms by the name of their model.Contract field.
type layer = map[string]any

// termBook resolves terms: the tier's values, then the defaults, then a contract's own.
type termBook struct {
	*loader
	config   *Config
	defaults *terms
	// bases holds the first two layers for each tier.
	bases map[model.Tier]base
}

type base struct {
	model.Contract
	setsProcessing bool
}

func (l *loader) newTermBook(main *mainFile, c *Config) *termBook {
	b := &termBook{loader: l, config: c, defaults: &main.Defaults, bases: map[model.Tier]base{}}
	for _, tier := range []model.Tier{model.CriticalTier, model.StandardTier, model.BestEffortTier} {
		promised := layerOf(model.TierContract(tier), func(string) bool { return true })
		tuned := b.defaultsFor(tier, promised)
		promised["Owner"] = c.Routing.DefaultOwner
		b.bases[tier] = base{b.stack(model.Contract{}, promised, tuned), tuned["MaxProcessing"] != nil}
	}
	return b
}

// layerOf picks terms from a model.Contract or from terms.
func layerOf[T terms | model.Contract](source T, pick func(key string) bool) layer {
	values := layer{}
	for _, f := range fieldsOf(reflect.TypeFor[terms]()) {
		if f.key != "disable" && pick(f.key) {
			values[f.Name] = reflect.ValueOf(source).FieldByName(f.Name).Interface()
		}
	}
	return values
}

// stack lays each layer over the last, and all of them over c.
func (b *termBook) stack(c model.Contract, layers ...layer) model.Contract {
	k := koanf.New(".")
	var err error
	for _, values := range layers {
		err = cmp.Or(err, k.Load(confmap.Provider(values, ""), nil))
	}
	if k.Exists("DeadLetterQueues") {
		c.DeadLetterQueues = nil // or it would be overwritten in place, for every contract that shares it
	}
	if err := cmp.Or(err, k.Unmarshal("", &c)); err != nil {
		b.add(b.defaults.start, "%v", err)
	}
	return c
}

// forEveryTier are the defaults that say nothing about how strictly a queue is judged.
var forEveryTier = []string{"Owner", "Runbook", "DeadLetterQueues", "ResolveAfter", "OnDemand", "HoldsMessages", "Tap"}

// defaultsFor leaves out the defaults that would undo a contract's choice of
// another tier: they never loosen a stricter one, and give best-effort no limits.
func (b *termBook) defaultsFor(tier model.Tier, promised layer) layer {
	own := cmp.Or(b.defaults.Tier, model.StandardTier)
	values := layerOf(*b.defaults, b.defaults.states)
	maps.DeleteFunc(values, func(name string, value any) bool {
		switch {
		case name == "Tier":
			return true
		case tier == own || slices.Contains(forEveryTier, name):
			return false
		case tier == model.BestEffortTier:
			return name != "For"
		}
		return tier.Stricter(own) && looseness(name, value) > looseness(name, promised[name])
	})
	return values
}

// looseness orders the values of one term. A limit that is off is loosest.
func looseness(name string, value any) float64 {
	switch v := value.(type) {
	case time.Duration:
		if v > 0 || name == "For" {
			return float64(v)
		}
	case model.Count:
		if v.Known {
			return float64(v.Value)
		}
	case model.Maybe[float64]:
		return v.Or(math.Inf(1))
	case model.Severity:
		return -float64(v.Rank())
	default:
		return float64(slices.Index([]any{
			model.SurvivesRestart, model.SurvivesNothing, model.PublishFireAndForget, model.AckAuto, model.FailuresDiscard,
		}, value))
	}
	return math.Inf(1)
}

func (b *termBook) resolve(own *terms) model.Contract {
	b.checkOwner(own.at("owner"), own.Owner)
	below := b.bases[cmp.Or(own.Tier, b.defaults.Tier, model.StandardTier)]
	c := b.stack(below.Contract, layerOf(*own, own.states))
	if !below.setsProcessing && !own.states("max_processing") {
		c.MaxProcessing = c.MaxWait
	}
	if len(own.Disable) > 0 || !own.states("disable") {
		c.Disable = model.Rules(b.defaults.Disable...) | model.Rules(own.Disable...)
	}
	c.Source = own.start.String()
	return c
}

func (b *termBook) contracts(sections []contractSection) model.Contracts {
	all := model.Contracts{Defaults: new(b.resolve(&terms{}))}
	b.checkTap(b.defaults, nil)
	for _, s := range sections {
		c := b.resolve(&s.terms)
		c.Queues, c.Vhost, c.Cluster, c.Role = s.Queues, s.Vhost, s.Cluster, s.Role
		if s.keys["queues"].outcome == waived {
			b.add(s.at("queues"), "contracts: queues is empty")
		}
		b.checkClusters(s.at("cluster"), s.Cluster, b.config.Clusters)
		b.checkTap(&s.terms, s.Cluster)
		all.List = append(all.List, &c)
	}
	return all
}

func (b *termBook) checkTap(t *terms, clusters model.Globs) {
	for _, c := range b.config.Clusters {
		if t.Tap && len(c.AMQP) == 0 && clusters.Match(c.Name) && !b.withoutSecrets {
			b.add(t.at("tap"), "tap needs an AMQP connection; add amqp to cluster %s", quote(c.Name))
		}
	}
}
