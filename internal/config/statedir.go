package config

import (
	"os"
	"path/filepath"
)

// StateDir is the directory for Thumper's own files, such as ledgers and replay
// records: $XDG_STATE_HOME/thumper, or else ~/.local/state/thumper. It may not exist yet.
func StateDir() (string, error) {
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return filepath.Join(base, "thumper"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "thumper"), err
}
