// Package hookstest tests and benchmarks the hooks on a real broker. It is here
// so that the hooks' own go.mod needs nothing of the server's.
package hookstest
