package model

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Unit is what a finding's value measures. A finding with no unit has no value.
type Unit string

// The units.
const (
	Messages    Unit = "message"
	Consumers   Unit = "consumer"
	Connections Unit = "connection"
	Seconds     Unit = "seconds"
	Bytes       Unit = "bytes"
	Ratio       Unit = "ratio"
)

// Format writes a value for people.
func (u Unit) Format(value float64) string {
	switch u {
	case "":
		return ""
	case Seconds:
		return Span(time.Duration(value * float64(time.Second)))
	case Bytes:
		return humanize.IBytes(uint64(max(value, 0)))
	case Ratio:
		return fmt.Sprintf("%s%%", humanize.FtoaWithDigits(value*100, 1))
	}
	return Plural(int64(value), string(u))
}
