// Package demo tests the demo command, and Thumper with the sample shop, on a real broker and a fake Slack.
package demo
