package model

import "regexp"

// MaxMentions is the most mentions that one Slack receiver takes, so that a title always fits in its message.
const MaxMentions = 20

// Slack's API schema defines an ID as U or W (a user) or S (a group), and then two or more capitals or digits.
// The upper bound is ours, for the same reason as MaxMentions.
var mentionFormat = regexp.MustCompile(`^(?:[UWS][A-Z0-9]{2,20}|here|channel)$`)

// ValidMention reports whether id is a Slack user ID, a group ID, "here" or "channel".
// A handle such as @oncall is not valid: Slack would show it as text and notify nobody.
func ValidMention(id string) bool { return mentionFormat.MatchString(id) }
