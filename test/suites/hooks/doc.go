// Package hooks tests and benchmarks the hooks module on a real broker. These tests are here so
// that the go.mod of the hooks needs none of the server's dependencies.
package hooks
