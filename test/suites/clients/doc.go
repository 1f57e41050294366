// Package clients runs real Celery and the Python and Node examples against a real broker and Thumper.
package clients
