package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

const globCharacters = "*?["

// decodeIncludes returns false if a file could not be parsed.
func (d decoder) decodeIncludes(root entry) (teams []teamFile, ok bool) {
	var main mainFile
	root.children = slices.DeleteFunc(d.entries(root), func(e entry) bool { return e.key != "include" })
	root.value = nil
	d.section(root, reflect.ValueOf(&main).Elem())
	ok = true
	for _, path := range d.includedPaths(&main) {
		var team teamFile
		file, parsed := d.parseFile(path)
		ok = parsed && d.section(file, reflect.ValueOf(&team).Elem()) == set && ok
		teams = append(teams, team)
	}
	return teams, ok
}

// includedPaths lists the files that main includes, each once.
func (l *loader) includedPaths(main *mainFile) (paths []string) {
	seen := map[string]bool{filepath.Clean(l.path): true}
	for _, pattern := range main.Include {
		matches, err := l.expandInclude(pattern)
		if err != nil {
			l.add(main.at("include"), "include: %s: %v", quote(pattern), err)
		}
		for _, match := range matches {
			if !seen[match] {
				seen[match], paths = true, append(paths, match)
			}
		}
	}
	if len(paths) > maxIncludes {
		l.add(main.at("include"), "include: %d files exceed the limit of %d", len(paths), maxIncludes)
		return nil
	}
	return paths
}

// expandInclude allows a glob that matches nothing, as it does before the first
// team has a file, unless it looks like a typing error.
func (l *loader) expandInclude(pattern string) ([]string, error) {
	switch {
	case !strings.ContainsAny(pattern, globCharacters):
		return []string{relativeTo(l.path, pattern)}, nil
	case strings.Contains(pattern, "**"):
		return nil, errors.New("** is not supported; write a * for each folder level")
	}
	full := relativeTo(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(l.path), pattern)
	matches, err := l.inputs.match(full)
	if err != nil || len(matches) > 0 {
		return matches, err
	}
	folder := filepath.Dir(pattern)
	if !strings.ContainsAny(folder, globCharacters) && !isFolder(relativeTo(l.path, folder)) {
		return nil, errors.New("the folder does not exist")
	}
	for _, extension := range []string{".yml", ".yaml"} {
		similar, _ := l.inputs.match(strings.TrimSuffix(full, filepath.Ext(full)) + extension) // the pattern is valid
		similar = slices.DeleteFunc(similar, func(p string) bool { return p == filepath.Clean(l.path) })
		if len(similar) > 0 {
			return nil, fmt.Errorf("it matches no file; did you mean %s?", extension)
		}
	}
	return nil, nil
}
