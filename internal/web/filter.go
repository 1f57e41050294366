package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	maxQuery     = 4096
)

// filter is a request's query. An empty field lets everything through.
type filter struct {
	Search, Owner, Cluster, Vhost, Name string
	Rule, Severity, State, Tier, Role   string
	Contract, Sort                      string
	Offset, Limit                       int

	// words are the search's terms in lower case, each cut at its stars.
	words [][]string
}

// choices are the values of the parameters that take only a few.
var choices = map[string][]string{
	"severity": {string(model.Critical), string(model.Warning), string(model.Info)},
	"state":    stateNames[:],
	"tier":     {string(model.CriticalTier), string(model.StandardTier), string(model.BestEffortTier)},
	"role":     {string(model.WorkRole), string(model.RetryRole), string(model.DeadLetterRole), string(model.StreamRole)},
	"contract": {"any", "none"},
	"sort":     {"owner", "state", "name", "ready", "wait"},
	"rule":     model.AllRules.Names(),
}

func (f *filter) texts() map[string]*string {
	return map[string]*string{
		"q": &f.Search, "owner": &f.Owner, "cluster": &f.Cluster, "vhost": &f.Vhost, "name": &f.Name, "rule": &f.Rule,
		"severity": &f.Severity, "state": &f.State, "tier": &f.Tier, "role": &f.Role, "contract": &f.Contract, "sort": &f.Sort,
	}
}

func parseQuery(r *http.Request) (url.Values, error) {
	if len(r.URL.RawQuery) > maxQuery {
		return nil, refuse(http.StatusRequestURITooLong, "the query is longer than %d bytes", maxQuery)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("cannot read the query: %v", err)
	}
	return query, nil
}

// readFilter refuses what it does not know, because a misspelt filter that
// matched nothing would read as "nothing is wrong".
func (m *moment) readFilter(query url.Values, accepted []string) (*filter, error) {
	f := &filter{Limit: defaultLimit}
	texts := f.texts()
	for _, key := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(key)
		var err error
		switch {
		case !slices.Contains(accepted, key):
			err = unknown("parameter", key, accepted)
		case len(query[key]) > 1:
			err = invalid("%s is given more than once", key)
		case value == "":
		case key == "offset":
			f.Offset, err = number(key, value, 0, 1<<30)
		case key == "limit":
			f.Limit, err = number(key, value, 1, maxLimit)
		default:
			*texts[key], err = value, m.checkChoice(key, value)
		}
		if err != nil {
			return nil, err
		}
	}
	for word := range strings.FieldsSeq(strings.ToLower(f.Search)) {
		f.words = append(f.words, slices.DeleteFunc(model.Glob(word).Parts(), func(part string) bool { return part == "" }))
	}
	if len(slices.Concat(f.words...)) > 16 || len(f.words) > 16 {
		return nil, invalid("a search takes at most 16 words")
	}
	return f, nil
}

func number(key, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return 0, invalid("%s must be a whole number from %d to %d, not %q", key, least, most, value)
	}
	return n, nil
}

// known returns the values that a parameter can have, or nil if it can have any.
func (m *moment) known(key string) []string {
	var names []string
	switch key {
	case "owner":
		for _, owner := range m.config.Routing.Owners {
			names = append(names, owner.Name)
		}
	case "cluster":
		for _, cluster := range m.config.Clusters {
			names = append(names, cluster.Name)
		}
	default:
		return choices[key]
	}
	slices.Sort(names)
	return names
}

func (m *moment) checkChoice(key, value string) error {
	if names := m.known(key); names != nil && !slices.Contains(names, value) {
		return unknown(key, value, names)
	}
	return nil
}

func unknown(what, value string, names []string) error {
	if len(names) == 0 {
		return invalid("unknown %s %q; this call takes none", what, value)
	}
	return invalid("unknown %s %q; use one of: %s", what, value, display.SomeOf(names, 50))
}

func fits[T ~string](wanted string, value T) bool { return wanted == "" || wanted == string(value) }

// finds reports whether every word of the search is in one of the texts.
func (f *filter) finds(texts ...string) bool {
	for _, parts := range f.words {
		if !slices.ContainsFunc(texts, func(text string) bool { return holds(strings.ToLower(text), parts) }) {
			return false
		}
	}
	return true
}

func holds(text string, parts []string) (ok bool) {
	for _, part := range parts {
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
	}
	return true
}

func (f *filter) finding(x *model.Finding) bool {
	return fits(f.Owner, x.Owner) && fits(f.Cluster, x.Subject.Cluster) && fits(f.Vhost, x.Vhost) &&
		fits(f.Rule, x.Rule.String()) && fits(f.Severity, x.Severity) && f.finds(x.Subject.Name, x.Queue, x.Node)
}

// window returns the part of a list that the filter's offset and limit ask for.
func window[T any](f *filter, all []T) []T {
	from := min(f.Offset, len(all))
	return all[from:min(from+f.Limit, len(all))]
}
