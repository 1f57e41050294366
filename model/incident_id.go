package model

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// IDTimeFormat is how an incident's ID starts, so that IDs sort by the time of opening.
const IDTimeFormat = "20060102-150405"

var incidentID = regexp.MustCompile(`^\d{8}-\d{6}-[0-9a-f]{12}$`)

// NewIncidentID returns an ID such as 20260302-090000-3fa9c1d2e4b7. It needs no
// state of its own, so it is the same after a restart, and on the replica that takes over.
func NewIncidentID(subject Subject, opened time.Time) string {
	sum := sha256.Sum256([]byte(subject.Key() + "/" + strconv.FormatInt(opened.UnixNano(), 10)))
	return fmt.Sprintf("%s-%x", opened.UTC().Format(IDTimeFormat), sum[:6])
}

// ValidIncidentID reports whether text has the form of an ID.
func ValidIncidentID(text string) bool { return incidentID.MatchString(text) }
