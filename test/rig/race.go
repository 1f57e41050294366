package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// raceOptions is a value for GORACE that writes race reports to files in dir. The exit code cannot
// show a race, because tests kill most of their processes. It also removes the detector's pause at exit.
func raceOptions(dir string) string {
	return fmt.Sprintf(`log_path="%s" atexit_sleep_ms=0`, filepath.Join(dir, "race"))
}

// raceReports returns the reports in dir as an error, or nil if there are none.
func raceReports(dir string) (reports error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "race.*")) // the pattern is well formed
	for _, path := range paths {
		text, err := os.ReadFile(path)
		reports = errors.Join(reports, err, fmt.Errorf("the race detector reported in thumper:\n%s", text))
	}
	return reports
}
