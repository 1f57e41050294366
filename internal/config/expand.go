package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var (
	// reference matches an escape, ${NAME}, ${NAME:-fallback}, or a ${ that starts neither of these.
	// Any other $ is plain text, because passwords contain them.
	reference  = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}|\$\{`)
	shellStyle = regexp.MustCompile(`^\$\(?([A-Z][A-Z0-9_]+)\)?$`)

	errUnset = errors.New("environment variable")
)

// expand fills in environment variables. It runs after the YAML is parsed, so
// no character in a variable's value can change the file's meaning.
func expand(text string) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	name := shellStyle.FindStringSubmatch(text)
	if name != nil && os.Getenv(name[1]) != "" {
		return "", fmt.Errorf("write ${%s} to read the environment variable", name[1])
	}
	var firstErr error
	size := len(text)
	expanded := reference.ReplaceAllStringFunc(text, func(found string) string {
		value, err := resolveReference(found)
		size += len(value)
		if size > maxSecretSize {
			value, err = "", errors.New("its variables add up to more than 1 MiB")
		}
		firstErr = cmp.Or(firstErr, err)
		return value
	})
	return expanded, firstErr
}

func resolveReference(found string) (string, error) {
	switch found {
	case "$${":
		return "${", nil
	case "${":
		return "", errors.New("${ starts a variable, as in ${NAME} or ${NAME:-fallback}; write $${ for a literal ${")
	}
	name, fallback, optional := strings.Cut(found[2:len(found)-1], ":-")
	value, exists := os.LookupEnv(name)
	switch {
	case value != "":
		return strings.TrimRight(value, "\r\n"), nil
	case optional:
		return fallback, nil
	case exists:
		return "", fmt.Errorf("%w %s is empty", errUnset, name)
	}
	return "", fmt.Errorf("%w %s is not set", errUnset, name)
}
