// Package docs embeds the manual, so that Thumper can show it without a network.
package docs

import "embed"

// Files holds the pages and their images.
//
//go:embed *.md rules/*.md images
var Files embed.FS
