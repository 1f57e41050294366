// Package demo tests the thumper binary against the sample shop, on a real broker and a Slack stand-in.
package demo
