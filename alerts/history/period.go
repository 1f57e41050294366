package history

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thumper/thumper/alerts/internal/clock"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

// unwrittenTime is how far a cluster's record may be behind while Thumper runs. A longer time is unjudged.
const unwrittenTime = time.Minute

// period adds up the history between two times.
type period struct {
	now, from, to time.Time
	query         *ReportQuery
	owners        map[string]*ownerPeriod
	summary       summary
}

type ownerPeriod struct {
	Figures
	// These are in milliseconds.
	toAcknowledge, toResolve []int64
	// noise has each rule of each queue, by the subject's key.
	noise     map[string]*[]noise
	contracts []ContractReport
	time      contractTotals
}

type noise struct {
	incidents int
	worst     breach
}

// contractTotals are in seconds.
type contractTotals struct{ all, broken, unjudged float64 }

func newPeriod(now, from, to time.Time, q *ReportQuery) *period {
	return &period{now: now, from: from, to: to, query: q, owners: map[string]*ownerPeriod{}}
}

func (p *period) owner(name string) *ownerPeriod {
	o := p.owners[name]
	if o == nil {
		o = &ownerPeriod{noise: map[string]*[]noise{}, contracts: []ContractReport{}}
		p.owners[name] = o
	}
	return o
}

// read does nothing for a nil period.
func (p *period) read(ctx context.Context, from store.History) error {
	if p == nil || !p.from.Before(p.to) {
		return nil
	}
	incidents := summaryRange(p.from, p.to)
	if p.query.Owner != "" {
		incidents.Containing = [][]byte{term(ownerTerm, p.query.Owner)}
	}
	if err := scanAll(ctx, from, incidents, p.addIncident); err != nil {
		return err
	}
	sum := newTotals()
	for _, keys := range bucketRanges(p.from, roundTimeUp(p.to, levels[0].size), len(levels)-1) {
		if err := scanAll(ctx, from, keys, sum.addRecord); err != nil {
			return err
		}
	}
	for name, t := range sum.Owners {
		o := p.owner(name)
		o.Notifications, o.Mentions, o.DeadLettered, o.Lost = t.Notifications, t.Mentions, t.DeadLettered, t.Lost
	}
	return p.readContracts(ctx, from, sum)
}

func scanAll(ctx context.Context, from store.History, keys store.Range, use func(string, []byte) error) (failed error) {
	keys.Whole = true
	err := from.Scan(ctx, keys, func(key string, value []byte) bool {
		failed = use(key, value)
		return failed == nil
	})
	return cmp.Or(err, failed)
}

func (p *period) addIncident(key string, value []byte) error {
	s := &p.summary
	err := s.decode(key, value)
	for i := range s.Parts {
		part := &s.Parts[i]
		o := p.owner(part.Owner)
		o.Incidents++
		switch part.Severity {
		case model.Critical.Rank():
			o.Critical++
		case model.Warning.Rank():
			o.Warning++
		default:
			o.Info++
		}
		if part.ToAcknowledge >= 0 {
			o.toAcknowledge = append(o.toAcknowledge, part.ToAcknowledge)
		}
		if part.ToResolve >= 0 {
			o.toResolve = append(o.toResolve, part.ToResolve)
		}
		if s.Queue != "" {
			o.addNoise(s.Queue, part.Breaches)
		}
	}
	return err
}

func (o *ownerPeriod) addNoise(queue string, breaches []breach) {
	rules := o.noise[queue]
	if rules == nil {
		rules = new([]noise)
		o.noise[queue] = rules
	}
	for _, b := range breaches {
		if i := slices.IndexFunc(*rules, func(n noise) bool { return n.worst.Rule == b.Rule }); i >= 0 {
			(*rules)[i].incidents++
			(*rules)[i].worst.add(&b)
		} else {
			b.LossCauses = slices.Clone(b.LossCauses)
			*rules = append(*rules, noise{1, b})
		}
	}
}

func (p *period) readContracts(ctx context.Context, from store.History, sum *totals) error {
	listsFrom, err := p.addUnwatched(ctx, from, sum)
	if err != nil {
		return err
	}
	times := map[contractKey]contractTotals{}
	lists := store.Range{From: listKey(listsFrom, ""), To: listKey(p.to.Add(day), "")}
	err = scanAll(ctx, from, lists, func(key string, value []byte) error {
		hash := key[strings.LastIndex(key, "/")+1:]
		applied, used := sum.Lists[hash]
		if !used {
			return nil
		}
		delete(sum.Lists, hash) // other days have the same list
		var list contractList
		err := decode(key, value, &list)
		for _, id := range list.Contracts {
			contract := contractKey{Cluster: list.Cluster, Owner: id.Owner, Name: id.Name}
			t := times[contract]
			t.all, t.unjudged = t.all+applied.All.Seconds(), t.unjudged+applied.Unjudged.Seconds()
			times[contract] = t
		}
		return err
	})
	for contract, t := range times {
		notKept := sum.Contracts[contract]
		t.broken, t.unjudged = notKept.Broken.Seconds(), t.unjudged+notKept.Unjudged.Seconds()
		o := p.owner(contract.Owner)
		o.contracts = append(o.contracts, ContractReport{Cluster: contract.Cluster, Name: contract.Name, Shares: t.shares()})
		o.time = contractTotals{o.time.all + t.all, o.time.broken + t.broken, o.time.unjudged + t.unjudged}
	}
	for _, o := range p.owners {
		slices.SortFunc(o.contracts, func(a, b ContractReport) int {
			return cmp.Or(cmp.Compare(a.Kept, b.Kept), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
		})
	}
	return err
}

// addUnwatched adds the time since a cluster was last watched, which is in no bucket
// yet. It returns the earliest time whose list of contracts is needed.
func (p *period) addUnwatched(ctx context.Context, from store.History, sum *totals) (time.Time, error) {
	var keys []string
	for _, cluster := range p.query.Clusters {
		keys = append(keys, watchedKey(cluster))
	}
	records, err := from.Get(ctx, keys)
	earliest := p.from
	for key, value := range records {
		var w watched
		err = cmp.Or(err, decode(key, value, &w))
		if gap := p.to.Sub(clock.Later(w.Until, p.from)); gap > 0 && p.now.Sub(w.Until) > unwrittenTime {
			sum.addList(w.Hash, listTime{All: gap, Unjudged: gap})
			earliest = earlier(earliest, w.Until)
		}
	}
	return earliest, err
}

// shares are rounded, so that errors in the sums do not show as a share that is almost 0 or 1.
func (t contractTotals) shares() Shares {
	share := func(part float64) float64 { return math.Round(max(part, 0)/t.all*1e8) / 1e8 }
	return Shares{Kept: share(t.all - t.broken - t.unjudged), Broken: share(t.broken), Unjudged: share(t.unjudged)}
}

func (o *ownerPeriod) figures() Figures {
	f := o.Figures
	f.TimeToAcknowledge, f.TimeToResolve = timesOf(o.toAcknowledge), timesOf(o.toResolve)
	if o.time.all > 0 {
		f.Time = new(o.time.shares())
	}
	return f
}

func timesOf(milliseconds []int64) Times {
	n := len(milliseconds)
	if n == 0 {
		return Times{}
	}
	slices.Sort(milliseconds)
	median := float64(milliseconds[(n-1)/2]+milliseconds[n/2]) / 2
	return Times{Count: n, Median: median / 1000, Longest: float64(milliseconds[n-1]) / 1000}
}

func (o *ownerPeriod) noisiest() *Noisiest {
	var worst noise
	var worstQueue string
	for queue, rules := range o.noise {
		for _, n := range *rules {
			byName := cmp.Or(cmp.Compare(queue, worstQueue), cmp.Compare(n.worst.Rule, worst.worst.Rule))
			if cmp.Or(worst.incidents-n.incidents, byName) < 0 {
				worst, worstQueue = n, queue
			}
		}
	}
	subject, ok := model.ParseSubjectKey(worstQueue)
	if !ok {
		return nil
	}
	return &Noisiest{Subject: subject, Rule: worst.worst.Rule, Incidents: worst.incidents, Setting: worst.worst.setting()}
}
