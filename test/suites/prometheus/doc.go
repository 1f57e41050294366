// Package prometheus runs the shipped dashboards' queries and rules on a real Prometheus
// that scrapes the demo.
package prometheus
