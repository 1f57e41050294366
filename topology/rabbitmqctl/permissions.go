package rabbitmqctl

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/thumper/thumper/display"
)

// noAccess is the permission pattern that matches no queue and no exchange.
const noAccess = "^$"

// Permissions are patterns to add to those that a user has. An empty one adds nothing.
type Permissions struct {
	Configure, Write, Read string
}

// ExactNames returns the pattern that matches these names and no other.
func ExactNames(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(names, "|") + ")$"
}

// Grant returns the command that adds to a user's permissions in a vhost.
//
// set_permissions replaces all three patterns, and only an administrator may read the
// current ones. So the command reads them itself. An empty pattern means no access.
func Grant(user, vhost string, add Permissions) string {
	const current = `current() { printf '%%s\n' "$list" | name=%s awk -F'\t' -v n="$1" ` +
		`'$1 "" == ENVIRON["name"] { print $n }' | grep . || echo '^$'; }`
	const firstPatternColumn = 2
	command := "list=$(" + shell("rabbitmqctl", "list_permissions", "--silent", "-p", vhost) + ") && " +
		fmt.Sprintf(current, display.ShellQuote(user)) + " && " + shell("rabbitmqctl", "set_permissions", "-p", vhost, user)
	for i, pattern := range []string{add.Configure, add.Write, add.Read} {
		command += fmt.Sprintf(` "$(current %d)"`, firstPatternColumn+i)
		if pattern != "" {
			command += display.ShellQuote("|" + pattern)
		}
	}
	return command
}

// GrantVhost returns the command that lets a user open a vhost, and keeps any permissions that it has there.
func GrantVhost(user, vhost string) string { return Grant(user, vhost, Permissions{}) }

// GrantHiddenVhost is a shorter GrantVhost, for a vhost in which the user is known to have no permissions.
func GrantHiddenVhost(user, vhost string) string {
	return shell("rabbitmqctl", "set_permissions", "-p", vhost, user, noAccess, noAccess, noAccess)
}
