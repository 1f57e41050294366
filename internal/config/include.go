package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// included lists the files that main includes, each once.
func (l *loader) included(path string, main *mainFile) (paths []string) {
	seen := map[string]bool{filepath.Clean(path): true}
	for _, pattern := range main.Include {
		matches, err := l.expandInclude(path, pattern)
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
		l.add(main.at("include"), "include: %d files pass the limit of %d", len(paths), maxIncludes)
		return nil
	}
	return paths
}

// expandInclude lets a glob match nothing, as before the first team has a
// file, unless there is a sign of a typing error.
func (l *loader) expandInclude(path, pattern string) ([]string, error) {
	switch {
	case !strings.ContainsAny(pattern, globCharacters):
		return []string{beside(path, pattern)}, nil
	case strings.Contains(pattern, "**"):
		return nil, errors.New("** is not supported; write a * for each folder level")
	}
	full := beside(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path), pattern)
	matches, err := l.inputs.match(full)
	if err != nil || len(matches) > 0 {
		return matches, err
	}
	if folder := filepath.Dir(pattern); !strings.ContainsAny(folder, globCharacters) && !isFolder(beside(path, folder)) {
		return nil, errors.New("the folder does not exist")
	}
	for _, ending := range []string{".yml", ".yaml"} {
		near, _ := l.inputs.match(strings.TrimSuffix(full, filepath.Ext(full)) + ending) // the pattern is known to be sound
		near = slices.DeleteFunc(near, func(p string) bool { return p == filepath.Clean(path) })
		if len(near) > 0 {
			return nil, fmt.Errorf("it matches no file; did you mean %s?", ending)
		}
	}
	return nil, nil
}
