// Package truth tests the judging core against a simulated broker whose true state is known.
//
// A seed gives a scenario (scenario.go): queues (queue.go) with publishers and consumers (clients.go), and outages
// of the broker, of its API and of Thumper (outages.go). The broker reports late, as a real one does (statistics.go).
// The real loop reads those reports on a fake clock (thumper.go). Its incidents are compared with what really
// happened (facts.go), by ten properties (properties.go, losses.go) with a few named allowances (allowances.go).
//
// Nothing that decides what is true uses the code of the rules. All times are whole seconds.
package truth
