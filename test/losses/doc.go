// Package losses compares Thumper's count of lost messages with the truth, on real brokers with default timers.
package losses
