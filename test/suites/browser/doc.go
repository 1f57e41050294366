// Package browser tests the built-in page in headless Chromium: while the demo runs, and while
// brokers and replicas fail. To keep its screenshots, set THUMPER_SCREENSHOTS to a directory.
package browser
