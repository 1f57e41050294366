package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/thumper/thumper/test/rig"
)

// cpuOf is the CPU time that all of a process's threads have used, or 0 once it has exited.
// /proc counts in steps of 10 ms, which is longer than most requests take.
func cpuOf(pid int) float64 {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used) // the clock that clock_getcpuclockid gives on Linux
	return time.Duration(used.Nano()).Seconds()
}

// peakMemory is the peak resident size of a process.
func peakMemory(pid int) float64 {
	return float64(must(must(procfs.NewProc(pid)).NewStatus()).VmHWM)
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// thumper prepares a command.
func (b *bench) thumper(args ...string) *exec.Cmd {
	return exec.CommandContext(b.ctx, must(rig.BuildThumper()), args...)
}

// runCommand runs it to the end, and returns its output. Exit code 1, for findings, is a result.
func runCommand(cmd *exec.Cmd) []byte {
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it.
		if exit.ExitCode() == 1 && len(out) > 0 {
			return out
		}
		err = commandError(cmd, exit.Stderr, err)
	}
	return must(out, err)
}

func commandError(cmd *exec.Cmd, output []byte, err error) error {
	return fmt.Errorf("%s: %w\n%s", cmd, err, output)
}

// serve starts thumper serve, and waits until it is ready.
func (b *bench) serve(config string) *rig.Service { return must(rig.StartService(b.ctx, config)) }

// selfMetrics returns a scrape's series, except those of queues and findings, which would take long to parse.
func selfMetrics(s *rig.Service) rig.Metrics {
	before, _, _ := strings.Cut(must(s.Get("/metrics")), "# HELP thumper_finding ")
	return must(rig.ParseMetrics(before))
}

// client does not ask for compression by default, and never decompresses.
var client = &http.Client{
	Timeout:   5 * time.Minute,
	Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
}

// scrape accepts gzip, as Prometheus and browsers do, and returns the size of the response.
func scrape(url string) (int64, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	return fetch(request)
}

func fetch(request *http.Request) (int64, error) {
	reply, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("GET %s: %s", request.URL, reply.Status)
	}
	return io.Copy(io.Discard, reply.Body)
}

// scrapes times n scrapes, one after another.
func scrapes(url string, n int) (took sample, sent int64) {
	for range n {
		took = append(took, timed(func() { sent = must(scrape(url)) }))
	}
	return took, sent
}

func get(url string) *http.Request { return must(http.NewRequest(http.MethodGet, url, nil)) }
