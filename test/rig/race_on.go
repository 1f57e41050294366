//go:build race

package rig

// RaceEnabled reports whether this process was built with -race.
const RaceEnabled = true
