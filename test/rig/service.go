package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Service is a running thumper serve.
type Service struct {
	*Process
	// URL is its base URL, and Config is the path of its config file. Dir holds the config and the state.
	URL, Config, Dir string
	address          string
	args             []string
}

// StartService runs thumper serve with that config, and waits until it is ready. Call Close.
func StartService(ctx context.Context, config string, args ...string) (*Service, error) {
	dir, err := os.MkdirTemp("", "thumper-serve-")
	if err != nil {
		return nil, err
	}
	s := &Service{Dir: dir, Config: filepath.Join(dir, "thumper.yml"), address: Loopback(FreePort()), args: args}
	s.URL = "http://" + s.address
	if err = os.WriteFile(s.Config, []byte(config), 0o600); err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// NewService is StartService for a test. It fails the test if the server had a data race, and prints
// the server's log if the test fails.
func NewService(t testing.TB, config string, args ...string) *Service {
	t.Helper()
	s := Must(StartService(t.Context(), config, args...))(t)
	t.Cleanup(func() {
		defer s.Close()
		s.Kill()
		if err := raceReports(s.Dir); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("thumper's log:\n%s", lastLines(s.Output(), 60))
		}
	})
	return s
}

// Start starts it again after Stop or Kill, with the same address and state.
func (s *Service) Start(ctx context.Context) error {
	binary, err := BuildThumper()
	if err != nil {
		return err
	}
	args := []string{"serve", "--config", s.Config, "--listen", s.address, "--state", filepath.Join(s.Dir, "state")}
	cmd := exec.Command(binary, append(args, s.args...)...)
	cmd.Env = append(os.Environ(), "GORACE="+raceOptions(s.Dir))
	process, err := Start(cmd)
	if err != nil {
		return err
	}
	s.Process = process
	return s.Await(ctx, func() error {
		_, err := s.Get("/-/ready")
		return err
	})
}

// Close kills it and removes its files.
func (s *Service) Close() {
	if s.Process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.Dir) // it is a temporary directory
}

var serviceClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}

// Get returns the body at path, and an error unless the status is 200.
func (s *Service) Get(path string) (string, error) {
	response, err := serviceClient.Get(s.URL + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// Metrics scrapes /metrics.
func (s *Service) Metrics(t testing.TB) Metrics {
	t.Helper()
	return Must(ParseMetrics(Must(s.Get("/metrics"))(t)))(t)
}

// AwaitSweeps waits until the rules have run on n more sweeps. The config must have one cluster.
func (s *Service) AwaitSweeps(t testing.TB, n float64) {
	t.Helper()
	from := s.Metrics(t).Sum("thumper_sweeps_total")
	Eventually(t, "more sweeps are done", func() bool { return s.Metrics(t).Sum("thumper_sweeps_total") >= from+n })
}
