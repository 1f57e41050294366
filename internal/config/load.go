package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/thumper/thumper/model"
)

// Load reads a config with its includes, secrets and certificates. Its error
// has one line for each problem, which starts with file:line and holds no secret.
func Load(path string) (*Config, error) { return newLoader().load(path) }

// LoadWithoutSecrets reads a config for its contracts alone, as a pull request's
// check must: it opens no secret file, and needs only the variables that contracts use.
func LoadWithoutSecrets(path string) (*Config, error) {
	l := newLoader()
	l.withoutSecrets = true
	return l.load(path)
}

// FromURL watches one cluster, named default, on the defaults, and tells only the log.
// RABBITMQ_USERNAME and RABBITMQ_PASSWORD stand in for credentials that the URL lacks.
func FromURL(url string) (*Config, error) {
	a, err := parseManagement(url)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	a.username = cmp.Or(a.username, os.Getenv("RABBITMQ_USERNAME"), guest)
	a.password = cmp.Or(a.password, model.Secret(os.Getenv("RABBITMQ_PASSWORD")))
	if a.password == "" && a.username != guest {
		return nil, errors.New("--url: the user has no password; write http://user:password@host:15672, or set RABBITMQ_PASSWORD")
	}
	return newLoader().build(&mainFile{Clusters: []clusterSection{{URLs: []address{a}}}})
}

// Defaults is the config of one cluster that is never contacted, for judging a definitions file.
// With nowhere to name owners, having none is no finding.
func Defaults() (*Config, error) {
	return newLoader().build(&mainFile{Clusters: []clusterSection{{}}, Defaults: terms{Disable: []model.Rule{model.Unowned}}})
}

// Cluster finds a cluster by name. The name may be empty if there is only one.
func (c *Config) Cluster(name string) (model.Cluster, error) {
	names := clusterNames(c.Clusters)
	switch i := slices.Index(names, name); {
	case i >= 0:
		return c.Clusters[i], nil
	case name == "" && len(names) == 1:
		return c.Clusters[0], nil
	case name == "":
		return model.Cluster{}, fmt.Errorf("choose a cluster with --cluster: %s", strings.Join(names, ", "))
	}
	return model.Cluster{}, fmt.Errorf("unknown cluster %s; %s", quote(name), suggest(name, names))
}

// loader is the state of one load.
type loader struct {
	problems
	inputs         inputs
	withoutSecrets bool
	notes          []string
	// contents and trusted spare a file that many sections name from being read and parsed for each.
	contents map[input]string
	trusted  map[model.TLS]bool
	// ownerNames are sorted.
	ownerNames []string
	// size, values and text count toward the limits.
	size, values, text int
}

func newLoader() *loader {
	return &loader{inputs: inputs{}, contents: map[input]string{}, trusted: map[model.TLS]bool{}}
}

func (l *loader) note(at position, format string, args ...any) {
	if !l.withoutSecrets {
		l.notes = append(l.notes, at.String()+": "+fmt.Sprintf(format, args...))
	}
}

func (l *loader) read(path string, most int64) (string, error) {
	if content, seen := l.contents[input{path: path, most: most}]; seen {
		return content, nil
	}
	if l.size > maxTotalSize {
		return "", errors.New("the config's files pass the limit of 32 MiB in all")
	}
	content, err := l.inputs.read(path, most)
	if err != nil {
		return "", err
	}
	l.size += len(content)
	l.contents[input{path: path, most: most}] = string(content)
	return string(content), nil
}

func (l *loader) load(path string) (*Config, error) {
	var main mainFile
	if !l.decodeFile(path, reflect.ValueOf(&main).Elem()) {
		return nil, l.err()
	}
	if len(main.Clusters) == 0 && (!main.has("clusters") || main.states("clusters")) && !l.withoutSecrets {
		l.add(main.at("clusters"), "no cluster to watch; add clusters: [{urls: http://localhost:15672}]")
	}
	if len(main.Clusters) == 0 {
		main.Clusters = []clusterSection{{}}
	}
	if len(main.Clusters) > maxClusters {
		l.add(main.at("clusters"), "%d clusters pass the limit of %d; split them between processes", len(main.Clusters), maxClusters)
		return nil, l.err()
	}
	whole := true
	for _, included := range l.included(path, &main) {
		var team teamFile
		whole = l.decodeFile(included, reflect.ValueOf(&team).Elem()) && whole
		main.Owners = append(main.Owners, team.Owners...)
		main.Contracts = append(main.Contracts, team.Contracts...)
		main.Apps = append(main.Apps, team.Apps...)
	}
	if !whole { // every owner in the broken file would be reported as unknown
		return nil, l.err()
	}
	return l.build(&main)
}

func (l *loader) decodeFile(path string, into reflect.Value) bool {
	content, err := l.read(path, maxFileSize)
	if err != nil {
		l.add(position{file: path}, "%v", err)
		return false
	}
	root := l.document(path, content)
	return root != nil && decoder{loader: l, file: path}.section(root, "", into) == stated
}

const globCharacters = "*?["

// build checks what the sections say about each other, and fills in the defaults.
func (l *loader) build(main *mainFile) (*Config, error) {
	c := &Config{
		APIToken: main.APIToken,
		Postgres: main.Ledger.PostgresURL,
		Series:   Series{ContractedOnly: main.Metrics.Queues == "contracted", MaxQueues: main.Metrics.MaxQueues},
		Clusters: l.clusters(main),
	}
	c.Routing = l.routing(main, c.Clusters)
	book := l.newTermBook(main, c)
	c.Contracts = book.contracts(main.Contracts)
	c.Apps = l.apps(main.Apps, c, book)
	if err := l.err(); err != nil {
		return nil, err
	}
	c.Files, c.Notes, c.inputs = l.inputs.files(), l.notes, l.inputs
	return c, nil
}
