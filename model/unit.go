package model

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
