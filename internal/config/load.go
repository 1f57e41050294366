package config

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/thumper/thumper/model"
)

// Load reads a config file with its includes, secrets and certificates, and applies the THUMPER_* variables.
// Its error has one line for each problem, which starts with file:line or a variable's name, and holds no secret.
func Load(path string) (*Config, error) { return (&loader{path: path}).load() }

// FromURL is Load without a file: it gives one cluster, at url or else at THUMPER_URL.
func FromURL(url string) (*Config, error) { return (&loader{urlFlag: url}).load() }

// LoadWithoutSecrets reads a config only for its contracts, as a pull request's check
// must: it opens no secret file, and needs only the variables that contracts use.
// The path may be empty. Then owners cannot be named, so the rule unowned is off.
func LoadWithoutSecrets(path string) (*Config, error) {
	c, err := (&loader{path: path, withoutSecrets: true}).load()
	if err == nil && path == "" {
		c.Contracts.Defaults.Disable |= model.Rules(model.Unowned)
	}
	return c, err
}

// loader is the state of one load.
type loader struct {
	path, urlFlag  string
	withoutSecrets bool

	problems
	notes      []string
	inputs     inputs
	referenced map[string]bool
	// contents and checkedTLS avoid reading and parsing a file again for each section that names it.
	contents   map[input]string
	checkedTLS map[model.TLS]bool
	// ownerNames are sorted.
	ownerNames []string
	// These are compared with maxTotalSize, maxValues and maxExpandedSize.
	totalSize, values, expandedSize int
}

func (l *loader) note(at position, format string, args ...any) {
	if !l.withoutSecrets {
		l.notes = append(l.notes, at.String()+": "+fmt.Sprintf(format, args...))
	}
}

func (l *loader) load() (*Config, error) {
	l.inputs, l.referenced = inputs{}, map[string]bool{}
	l.contents, l.checkedTLS = map[input]string{}, map[model.TLS]bool{}
	main, ok := l.decodeAll()
	if !ok {
		return nil, l.err()
	}
	c := &Config{
		Path: l.path, APIToken: main.APIToken, Postgres: main.Ledger.PostgresURL, Clusters: l.clusters(main),
		History: l.history(main.History),
		Series:  Series{ContractedOnly: main.Metrics.Queues == "contracted", MaxQueues: main.Metrics.MaxQueues},
	}
	if c.Postgres != "" {
		c.PostgresSource = main.Ledger.at("postgres_url").String()
	}
	c.Routing = l.routing(main, c.Clusters)
	resolver := contractResolver{loader: l, config: c, defaults: &main.Defaults}
	c.Contracts = resolver.contracts(main.Contracts)
	c.Apps = l.apps(main.Apps, c, resolver)
	if err := l.err(); err != nil {
		return nil, err
	}
	c.setCovers()
	c.Notes, c.inputs, c.referenced = l.notes, l.inputs, l.referenced
	return c, nil
}

// decodeAll fills the sections from every source. It returns false if further checks would only repeat
// a problem: for example, each owner in a file that cannot be parsed would be reported as unknown.
func (l *loader) decodeAll() (*mainFile, bool) {
	d := decoder{loader: l}
	root, ok := entry{}, true
	if l.path != "" {
		root, ok = l.parseFile(l.path)
	}
	if !ok || !d.checkMapping(root, fieldsOf(reflect.TypeFor[mainFile]())) {
		return nil, false
	}
	// The includes come first, because the layers depend on which variables the files reference.
	teams, ok := d.decodeIncludes(root)
	merged, err := d.mergeLayers(root)
	if err != nil {
		l.add(root.at, "%v", err)
		return nil, false
	}
	var main mainFile
	d.section(merged, reflect.ValueOf(&main).Elem())
	for _, team := range teams {
		main.Owners = append(main.Owners, team.Owners...)
		main.Contracts = append(main.Contracts, team.Contracts...)
		main.Apps = append(main.Apps, team.Apps...)
	}
	if len(main.Clusters) > maxClusters {
		l.add(main.at("clusters"), "%d clusters exceed the limit of %d; split them between processes",
			len(main.Clusters), maxClusters)
		return nil, false
	}
	return &main, ok
}

// read reads a file once for each load, within the limit on all files together.
func (l *loader) read(path string, maxSize int64) (string, error) {
	file := input{path: path, maxSize: maxSize}
	if content, seen := l.contents[file]; seen {
		return content, nil
	}
	if l.totalSize > maxTotalSize {
		return "", errors.New("the config's files together exceed the limit of 32 MiB")
	}
	content, err := l.inputs.read(file)
	if err == nil {
		l.totalSize += len(content)
		l.contents[file] = content
	}
	return content, err
}
