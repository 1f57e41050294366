// Package e2e tests the thumper command as users run it, with a real broker and a fake Slack.
package e2e
