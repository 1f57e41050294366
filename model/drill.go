package model

import (
	"strings"
)

// Thumper's own objects on a broker start with OwnPrefix. All but a drill's are never judged.
const (
	OwnPrefix   = "thumper."
	TapPrefix   = OwnPrefix + "tap."
	DrillPrefix = OwnPrefix + "drill."
)

// Drill reports whether the subject belongs to a drill.
func (s Subject) Drill() bool {
	return s.Kind == QueueSubject && strings.HasPrefix(s.Name, DrillPrefix)
}
