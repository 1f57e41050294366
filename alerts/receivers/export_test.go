package receivers

import (
	"maps"
	"slices"
)

// Kinds lets the fault tests cover every receiver.
var Kinds = slices.Sorted(maps.Keys(kinds))
