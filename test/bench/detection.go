package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/thumper/thumper/test/rig"
)

// detectionBesidePrometheus runs test/detection, which is a Go test because the cases that it shares need one.
func (b *bench) detectionBesidePrometheus() {
	tables, notifications := filepath.Join(b.dir, "detection.md"), filepath.Join(rig.Root(), "bin", "detection.log")
	check(os.MkdirAll(filepath.Dir(notifications), 0o755))
	logFile := must(os.Create(notifications))
	defer logFile.Close()
	log.Printf("detection takes about %d minutes, and lists every notification in %s", b.samples(25, 11), notifications)
	cmd := exec.CommandContext(b.ctx, "go", "test", "-tags=long", "-count=1", "-v", "-timeout=1h", "-run=^TestDetection$",
		"./test/detection", "-output="+tables, fmt.Sprint("-quick=", b.quick))
	cmd.Dir, cmd.Stdout, cmd.Stderr = rig.Root(), logFile, logFile
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%w; see %s", err, notifications))
	}
	fmt.Print(string(must(os.ReadFile(tables))))
}
