package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/thumper/thumper/model"
)

// Report says how each owner did in a period. Its fields are public API.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// HistorySince is set if the history starts after Since, so that the figures cover less than the period.
	HistorySince time.Time `json:"history_since,omitzero"`
	// Owners are sorted by name.
	Owners []OwnerReport `json:"owners"`
}

// OwnerReport is one owner's part of a Report.
type OwnerReport struct {
	Owner string `json:"owner"`
	Figures
	// Previous is for the period of the same length before. It is nil if the history does not cover all of that.
	Previous *Figures `json:"previous"`
	// StillOpen counts the incidents that are open now, also those from before the period.
	StillOpen int `json:"still_open"`
	// Contracts are sorted by the share that was kept, lowest first.
	Contracts []ContractReport `json:"contracts"`
	Noisiest  *Noisiest        `json:"noisiest"`
}

// Figures are about the incidents that opened in a period, and the messages that were counted in it.
type Figures struct {
	Incidents int `json:"incidents"`
	Critical  int `json:"critical"`
	Warning   int `json:"warning"`
	Info      int `json:"info"`
	// TimeToAcknowledge is from firing. TimeToResolve is from the first evidence to the last.
	TimeToAcknowledge Times `json:"time_to_acknowledge"`
	TimeToResolve     Times `json:"time_to_resolve"`
	Notifications     int64 `json:"notifications"`
	Mentions          int64 `json:"mentions"`
	DeadLettered      int64 `json:"dead_lettered"`
	Lost              int64 `json:"lost"`
	// Time is the mean of the owner's contracts. It is nil if there were none.
	Time *Shares `json:"time"`
}

// Times describe how long something took for Count incidents.
type Times struct {
	Count   int     `json:"count"`
	Median  float64 `json:"median_seconds"`
	Longest float64 `json:"longest_seconds"`
}

// Shares divide a time, and add up to 1. If one of a contract's ten queues is in breach, it is one tenth broken.
type Shares struct {
	Kept     float64 `json:"kept"`
	Broken   float64 `json:"broken"`
	Unjudged float64 `json:"unjudged"`
}

// ContractReport is how one contract did in one cluster.
type ContractReport struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	Shares
}

// Noisiest is the queue and the rule that were in the most incidents.
type Noisiest struct {
	Subject   model.Subject `json:"subject"`
	Rule      string        `json:"rule"`
	Incidents int           `json:"incidents"`
	// Setting is a line for the queue's contract, with which the rule would not have fired.
	Setting string `json:"setting"`
}

// ReportQuery asks for a Report.
type ReportQuery struct {
	// Since and Until are rounded outwards, to the minute or, if they are about two days ago, to 15 minutes.
	Since, Until time.Time
	// Owner is "" for all who are in the config or in the history.
	Owner string
	// Owners and Clusters are the names in the config.
	Owners, Clusters []string
}

// Report works out a Report.
func (r *Recorder) Report(ctx context.Context, now time.Time, q ReportQuery) (*Report, error) {
	s, err := r.state(ctx)
	if err != nil {
		return nil, err
	}
	start := cmp.Or(s.Since, now)
	since, until := q.Since.Truncate(resolution(now, q.Since)), earlier(q.Until, now)
	until = earlier(roundTimeUp(until, resolution(now, until)), now)
	report := &Report{Since: since.UTC(), Until: until.UTC(), Owners: []OwnerReport{}}
	if start.After(since) {
		report.HistorySince = start.UTC()
	}
	current := newPeriod(now, since, until, &q)
	from := since.Add(-until.Sub(since))
	var previous *period
	if from = from.Truncate(resolution(now, from)); !from.Before(start) {
		previous = newPeriod(now, from, since, &q)
	}
	// The previous period is read at the same time, because decoding is most of the work.
	previousErr := make(chan error, 1)
	go func() { previousErr <- previous.read(ctx, r.store) }()
	err = current.read(ctx, r.store)
	stillOpen, openErr := r.countOpen(ctx)
	if err := cmp.Or(err, openErr, <-previousErr); err != nil {
		return nil, err
	}
	names := slices.Concat(q.Owners, slices.Collect(maps.Keys(current.owners)))
	slices.Sort(names)
	if q.Owner != "" {
		names = []string{q.Owner}
	}
	for _, name := range slices.Compact(names) {
		o := current.owner(name)
		line := OwnerReport{
			Owner: name, Figures: o.figures(), StillOpen: stillOpen[name], Contracts: o.contracts, Noisiest: o.noisiest(),
		}
		if previous != nil {
			line.Previous = new(previous.owner(name).figures())
		}
		report.Owners = append(report.Owners, line)
	}
	return report, nil
}

func (r *Recorder) countOpen(ctx context.Context) (map[string]int, error) {
	ids, err := r.openIDs(ctx)
	if err != nil {
		return nil, err
	}
	for i := range ids {
		ids[i] = summaryPrefix + ids[i]
	}
	records, err := r.store.Get(ctx, ids)
	counts := map[string]int{}
	for key, value := range records {
		var s summary
		err = cmp.Or(err, s.decode(key, value))
		for _, part := range s.Parts {
			if part.Open {
				counts[part.Owner]++
			}
		}
	}
	return counts, err
}
