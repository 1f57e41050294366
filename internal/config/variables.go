package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const (
	variablePrefix = "THUMPER_"
	urlPath        = "clusters.urls"
)

var listSeparator = regexp.MustCompile(`\s*,\s*`)

// variable is an environment variable that sets one key.
type variable struct {
	field
	// path is the key in koanf. The variable also replaces a key of the file: for a secret, that is
	// the same key with or without _file, and for the default owner it is the other key for that setting.
	path, replaces string
}

// onlyWithoutFile reports whether v describes the one cluster or owner of a config that has no file.
func (v variable) onlyWithoutFile() bool {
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
	top, nested := all["THUMPER_DEFAULT_OWNER"], all["THUMPER_DEFAULTS_OWNER"]
	top.replaces, nested.replaces = nested.path, top.path
	all["THUMPER_DEFAULT_OWNER"], all["THUMPER_DEFAULTS_OWNER"] = top, nested
	return all
}()

func addVariables(all map[string]variable, namePrefix, pathPrefix string, section reflect.Type) {
	for _, f := range fieldsOf(section) {
		name, path := namePrefix+strings.ToUpper(f.key), pathPrefix+f.key
		switch {
		case f.isSection(f.Type):
			addVariables(all, name+"_", path+".", f.Type)
		case f.isList(f.Type) && !f.isScalar(f.Type.Elem()): // a variable cannot say which item it means
		case f.Type == reflect.TypeFor[ruleSections](): // nor which rule
		case f.secret:
			all[variablePrefix+name] = variable{f, path, path + fileSuffix}
			all[variablePrefix+name+"_FILE"] = variable{f, path + fileSuffix, path}
		default:
			all[variablePrefix+name] = variable{f, path, path}
		}
	}
}

// split returns the items of a list, or the one value.
func (v variable) split(value string) []string {
	if v.isList(v.Type) {
		return listSeparator.Split(strings.TrimSpace(value), -1)
	}
	return []string{strings.TrimRight(value, "\r\n")}
}

// findVariable returns false for a variable that sets no key, with a note if that may be a mistake.
// A variable that a file reads as ${NAME} is the user's own, and sets nothing else.
func (l *loader) findVariable(name, value string) (variable, bool) {
	v, known := variables[name]
	switch {
	case strings.TrimSpace(value) == "" || l.referenced[name]:
	case !known:
		l.checkSpelling(name)
	case v.onlyWithoutFile() && l.path != "":
		l.note(position{source: name}, "it is ignored, because the config file defines the clusters and the owners")
	default:
		return v, true
	}
	return v, false
}

// clientVariables are read by the commands that call a running Thumper, and the last by the demo and the tests.
var clientVariables = []string{"SERVER", "TOKEN", "USERNAME", "PASSWORD", "TOOLS"}

// checkSpelling warns only about a name that looks like one of ours, because
// other programs use the prefix too: Kubernetes sets THUMPER_PORT, for example.
func (l *loader) checkSpelling(name string) {
	known := flagVariables()
	for name := range variables {
		known = append(known, strings.TrimPrefix(name, variablePrefix))
	}
	slices.Sort(known)
	short := strings.TrimPrefix(name, variablePrefix)
	if slices.Contains(known, short) || slices.Contains(clientVariables, short) {
		return
	}
	group, _, _ := strings.Cut(short, "_")
	similar := nearest(short, known)
	if short == "CLUSTER_URLS" || short == "CLUSTER_URL" {
		similar = "URL"
	}
	if similar != "" {
		l.note(position{source: name}, "unknown variable; did you mean %s%s?", variablePrefix, similar)
	} else if slices.ContainsFunc(known, func(other string) bool { return strings.HasPrefix(other, group+"_") }) {
		l.note(position{source: name}, "unknown variable; thumper docs configuration lists the known ones")
	}
}
