package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	variablePrefix = "THUMPER_"
	urlPath        = "clusters.urls"
)

// variable is an environment variable that sets one key.
type variable struct {
	field
	// path is the key in koanf. For a secret, otherPath is the same key with or without _file.
	path, otherPath string
}

// needsNoFile reports whether v describes the one cluster or owner of a config that has no file.
func (v variable) needsNoFile() bool {
	return strings.HasPrefix(v.path, "clusters.") || strings.HasPrefix(v.path, "owners.")
}

// variables are derived from the sections, by name: slack.token is THUMPER_SLACK_TOKEN.
var variables = func() map[string]variable {
	all := map[string]variable{}
	addVariables(all, "", "", reflect.TypeFor[mainFile]())
	addVariables(all, "CLUSTER_", "clusters.", reflect.TypeFor[clusterSection]())
	addVariables(all, "SLACK_", "owners.slack.", reflect.TypeFor[slackReceiver]())
	all["THUMPER_URL"] = all["THUMPER_CLUSTER_URLS"] // it is named after --url
	delete(all, "THUMPER_CLUSTER_URLS")
	delete(all, "THUMPER_INCLUDE") // includes are read before the variables
	return all
}()

func addVariables(all map[string]variable, namePrefix, pathPrefix string, section reflect.Type) {
	for _, f := range fieldsOf(section) {
		name, path := namePrefix+strings.ToUpper(f.key), pathPrefix+f.key
		switch {
		case f.isSection(f.Type):
			addVariables(all, name+"_", path+".", f.Type)
		case f.isList(f.Type) && !f.isScalar(f.Type.Elem()): // a variable cannot say which item it means
		case f.secret:
			all[variablePrefix+name] = variable{f, path, path + fileSuffix}
			all[variablePrefix+name+"_FILE"] = variable{f, path + fileSuffix, path}
		default:
			all[variablePrefix+name] = variable{field: f, path: path}
		}
	}
}

// variableLeaf gives koanf the path and the value of a variable, or an empty path to skip it.
// A variable that a file reads as ${NAME} is the user's own, and sets nothing else.
func (l *loader) variableLeaf(name, value string) (string, any) {
	v, known := variables[name]
	value = strings.TrimRight(value, "\r\n")
	switch {
	case value == "" || l.referenced[name]:
	case !known:
		l.checkSpelling(name)
	case v.needsNoFile() && l.path != "":
		l.note(position{source: name}, "it is ignored, because the config file defines the clusters and the owners")
	case v.isList(v.Type):
		items := strings.Split(value, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return v.path, literalLeaf(name, v.path, items...)
	default:
		return v.path, literalLeaf(name, v.path, value)
	}
	return "", nil
}

// clientVariables are read by the commands that call a running Thumper.
var clientVariables = []string{"SERVER", "TOKEN", "USERNAME", "PASSWORD"}

// checkSpelling warns only about a name that looks like one of ours, because
// other programs use the prefix too: Kubernetes sets THUMPER_PORT, for example.
func (l *loader) checkSpelling(name string) {
	known := flagVariables()
	for name := range maps.Keys(variables) {
		known = append(known, strings.TrimPrefix(name, variablePrefix))
	}
	slices.Sort(known)
	short := strings.TrimPrefix(name, variablePrefix)
	if slices.Contains(known, short) || slices.Contains(clientVariables, short) {
		return
	}
	group, _, _ := strings.Cut(short, "_")
	if similar := nearest(short, known); similar != "" {
		l.note(position{source: name}, "unknown variable; did you mean %s%s?", variablePrefix, similar)
	} else if slices.ContainsFunc(known, func(other string) bool { return strings.HasPrefix(other, group+"_") }) {
		l.note(position{source: name}, "unknown variable; docs/configuration.md lists the known ones")
	}
}
