// Package e2e tests the thumper command as users run it: a real broker in, a Slack stand-in out.
package e2e
