package model

import (
	"cmp"
	"fmt"
)

// Version is a RabbitMQ version. The zero Version is unknown.
type Version struct {
	Major, Minor, Patch int
}

// ParseVersion reads "4.2", "3.13.7" or "4.0.0-rc.1".
func ParseVersion(text string) (Version, bool) {
	var v Version
	n, _ := fmt.Sscanf(text, "%d.%d.%d", &v.Major, &v.Minor, &v.Patch) // n shows a failure too
	if n < 2 || v.Major <= 0 || v.Minor < 0 {
		return Version{}, false
	}
	return v, true
}

// AtLeast reports whether v is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(v.Major, major), cmp.Compare(v.Minor, minor)) >= 0
}

// PassiveDeclareNeedsConfigure reports whether a passive declare needs the configure permission.
// Earlier versions need no permission, and later ones any of the three.
func (v Version) PassiveDeclareNeedsConfigure() bool {
	return v == Version{Major: 4, Minor: 2, Patch: 6} || v == Version{Major: 4, Minor: 3}
}

func (v Version) String() string {
	if v == (Version{}) {
		return "unknown"
	}
	return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// MarshalText writes the version as in "3.13.7".
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (v *Version) UnmarshalText(text []byte) error {
	*v, _ = ParseVersion(string(text))
	return nil
}
