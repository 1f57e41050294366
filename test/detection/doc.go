// Package detection runs the faults and the healthy look-alikes of the package cases on real brokers, with default
// timers. Thumper watches them beside Prometheus and Alertmanager, and the notifications of each are compared with
// the truth. `make bench` runs it; docs/detection.md has the method.
package detection
