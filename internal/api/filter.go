package api

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/internal/api/wire"
	"github.com/thumper/thumper/model"
)

const (
	defaultLimit    = 100
	maxOffset       = 1 << 30
	maxQueryBytes   = 4096
	maxSearchWords  = 16
	maxChoicesShown = 50
)

// The query parameters that each kind of call or page accepts.
var (
	OwnerParams    = strings.Fields("owner offset limit")
	ClusterParams  = strings.Fields("cluster offset limit")
	FindingParams  = strings.Fields("q owner cluster vhost rule severity offset limit")
	QueueParams    = strings.Fields("q owner cluster vhost rule state tier role contract sort offset limit")
	QueueKeyParams = strings.Fields("cluster vhost name")
	HistoryParams  = strings.Fields("q owner cluster rule severity since until before limit")
	ReportParams   = strings.Fields("owner since until")
)

// choices are the values of the parameters that have a fixed set of values.
var choices = map[string][]string{
	"severity": {string(model.Critical), string(model.Warning), string(model.Info)},
	"state":    wire.StateNames[:],
	"tier":     {string(model.CriticalTier), string(model.StandardTier), string(model.BestEffortTier)},
	"role":     {string(model.WorkRole), string(model.RetryRole), string(model.DeadLetterRole), string(model.StreamRole)},
	"contract": {"any", "none"},
	"sort":     {"owner", "state", "name", "ready", "wait"},
	"format":   {"markdown"},
	"rule":     model.AllRules.Names(),
}

// Filter is a request's query. An empty field matches everything.
type Filter struct {
	Search, Owner, Cluster, Vhost, Name string
	Rule, Severity, State, Tier, Role   string
	Contract, Sort                      string
	Offset, Limit                       int
	Since, Until                        time.Time
	// Before is the ID of the last incident on the previous page of the history.
	Before string
	// Kind selects findings and incidents by their subject's kind. No query parameter sets it.
	Kind model.SubjectKind

	// words has the parts of a glob for each word of the search, in lower case.
	words [][]string
}

// ParseQuery reads a request's query string.
func ParseQuery(r *http.Request) (url.Values, error) {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return nil, errorf(http.StatusRequestURITooLong, "the query is longer than %d bytes", maxQueryBytes)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("cannot read the query: %v", err)
	}
	return query, nil
}

// ParseFilter rejects unknown parameters and values, because a misspelled
// filter would match nothing, and that would look like "nothing is wrong".
func (v *View) ParseFilter(query url.Values, params []string) (*Filter, error) {
	get := query.Get
	f := &Filter{
		Search: get("q"), Owner: get("owner"), Cluster: get("cluster"), Vhost: get("vhost"), Name: get("name"),
		Rule: get("rule"), Severity: get("severity"), State: get("state"), Tier: get("tier"), Role: get("role"),
		Contract: get("contract"), Sort: get("sort"), Before: get("before"), Limit: defaultLimit,
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		var err error
		switch {
		case !slices.Contains(params, key):
			err = unknownValue("parameter", key, params)
		case len(query[key]) > 1:
			err = invalid("%s is given more than once", key)
		case get(key) == "":
		case key == "offset":
			f.Offset, err = parseNumber(key, get(key), 0, maxOffset)
		case key == "limit":
			f.Limit, err = parseNumber(key, get(key), 1, wire.MaxLimit)
		case key == "since":
			f.Since, err = parseTime(key, get(key), v.Now)
		case key == "until":
			f.Until, err = parseTime(key, get(key), v.Now)
		case key == "before" && !model.ValidIncidentID(f.Before):
			err = invalid("before must be an incident's ID, such as the next of an earlier reply, not %q", f.Before)
		default:
			err = v.checkChoice(key, get(key))
			if err != nil && slices.Contains(params, "since") { // the call is about the past
				err = v.checkFormerChoice(key, get(key), err)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if err := f.checkRange(v.Now); err != nil {
		return nil, err
	}
	var err error
	f.words, err = parseSearch(f.Search)
	return f, err
}

// CheckSearch says why ParseFilter would refuse a search.
func CheckSearch(search string) error {
	_, err := parseSearch(search)
	return err
}

func parseSearch(search string) (words [][]string, err error) {
	count := 0
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		parts := slices.DeleteFunc(model.Glob(word).Parts(), func(part string) bool { return part == "" })
		count += max(len(parts), 1)
		// The empty parts at both ends let the word match anywhere in a name.
		words = append(words, slices.Concat([]string{""}, parts, []string{""}))
	}
	if count > maxSearchWords {
		return nil, invalid("a search takes at most %d words", maxSearchWords)
	}
	return words, nil
}

func parseNumber(key, value string, low, high int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < low || n > high {
		return 0, invalid("%s must be a whole number from %d to %d, not %q", key, low, high, value)
	}
	return n, nil
}

// Choices returns the values that a parameter can have, or nil if it can have any value.
func (v *View) Choices(key string) (names []string) {
	switch key {
	case "owner":
		for _, owner := range v.Config.Routing.Owners {
			names = append(names, owner.Name)
		}
	case "cluster":
		for _, cluster := range v.Config.Clusters {
			names = append(names, cluster.Name)
		}
	default:
		return choices[key]
	}
	slices.Sort(names)
	return names
}

func (v *View) checkChoice(key, value string) error {
	if names := v.Choices(key); names != nil && !slices.Contains(names, value) {
		return unknownValue(key, value, names)
	}
	return nil
}

func unknownValue(what, value string, names []string) error {
	return invalid("unknown %s %q; use one of: %s", what, value, display.SomeOf(names, maxChoicesShown))
}

func matches[T ~string](wanted string, value T) bool { return wanted == "" || wanted == string(value) }

// matchesSearch reports whether every word of the search is in one of the names.
func (f *Filter) matchesSearch(names ...string) bool {
	for _, parts := range f.words {
		if !slices.ContainsFunc(names, func(name string) bool { return model.MatchParts(parts, strings.ToLower(name)) }) {
			return false
		}
	}
	return true
}

func (f *Filter) matchesFinding(x *model.Finding) bool {
	return matches(f.Owner, x.Owner) && matches(f.Cluster, x.Subject.Cluster) && matches(f.Vhost, x.Vhost) &&
		matches(f.Rule, x.Rule.String()) && matches(f.Severity, x.Severity) && matches(string(f.Kind), x.Subject.Kind) &&
		f.matchesSearch(x.Subject.Name, x.Queue, x.Node)
}

func (f *Filter) matchesIncident(i *model.Incident) bool {
	for n := range i.Findings {
		if f.matchesFinding(&i.Findings[n].Finding) {
			return true
		}
	}
	return false
}

func (f *Filter) matchesQueue(q *Row) bool {
	p := q.Profile
	return matches(f.Owner, p.Contract.Owner) && matches(f.Cluster, q.Report.Cluster) && matches(f.Vhost, p.ID.Vhost) &&
		matches(f.State, q.State.String()) && matches(f.Tier, p.Contract.Tier) && matches(f.Role, p.Role) &&
		(f.Contract == "" || p.HasContract == (f.Contract == "any")) && f.matchesSearch(p.ID.Name) &&
		(f.Rule == "" || slices.Contains((q.Breached|q.Audit).Names(), f.Rule))
}
