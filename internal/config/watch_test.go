package config

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// watchFixture runs a watcher one poll at a time.
type watchFixture struct {
	*testing.T
	watcher
	dir     string
	configs []*Config
	errors  []error
}

func watch(t *testing.T, dir string) *watchFixture {
	w := &watchFixture{T: t, dir: dir}
	w.path = filepath.Join(dir, "thumper.yml")
	c, err := Load(w.path)
	w.must(err)
	w.loaded, w.reloaded = c.inputs, func(c *Config, err error) {
		w.configs, w.errors = append(w.configs, c), append(w.errors, err)
	}
	return w
}

func (w *watchFixture) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// expectCalls polls several times, and expects that many callbacks.
func (w *watchFixture) expectCalls(want int) {
	w.Helper()
	w.configs, w.errors = nil, nil
	for range 5 {
		w.poll(false)
	}
	if len(w.errors) != want {
		w.Fatalf("got %d callbacks, want %d: %v", len(w.errors), want, w.errors)
	}
}

func (w *watchFixture) expectReload() *Config {
	w.Helper()
	w.expectCalls(1)
	w.must(w.errors[0])
	return w.configs[0]
}

func (w *watchFixture) expectError(cause string) {
	w.Helper()
	w.expectCalls(1)
	if w.errors[0] == nil || !strings.Contains(w.errors[0].Error(), cause) {
		w.Fatalf("got %v, want %q", w.errors[0], cause)
	}
}

func TestBadFileIsReportedOnceAndTheGoodOneReloads(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "thumper.yml", oneCluster)
	w := watch(t, dir)
	write(t, dir, "thumper.yml", oneCluster)
	w.expectCalls(0)
	write(t, dir, "thumper.yml", "")
	w.expectError("empty")
	write(t, dir, "thumper.yml", oneCluster+"interval: 5")
	w.expectError("thumper.yml:2")
	w.must(os.Remove(path))
	w.expectError("thumper.yml")
	write(t, dir, "thumper.yml", oneCluster)
	w.expectReload()
}

func TestHalfSavedFileIsNotLoaded(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "thumper.yml", oneCluster+"interval: 1s")
	w := watch(t, dir)
	w.must(os.Remove(path))
	w.poll(false)
	write(t, dir, "thumper.yml", oneCluster)
	w.poll(false)
	checkEqual(t, len(w.errors), 0)
	write(t, dir, "thumper.yml", oneCluster+"interval: 2s")
	checkEqual(t, w.expectReload().Clusters[0].Interval, 2*time.Second)
}

func TestIncludesAndSecretsAreWatchedToo(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "thumper.yml", oneCluster+"include: teams/*.yml\napi_token_file: token")
	write(t, dir, "token", "old")
	write(t, dir, "teams/README", "")
	w := watch(t, dir)
	write(t, dir, "token", "new")
	checkEqual(t, w.expectReload().APIToken, "new")
	team := write(t, dir, "teams/a.yml", "owners: {name: a, api_token_file: later}")
	w.expectError("a.yml:1")
	write(t, dir, "teams/later", "token")
	checkEqual(t, w.expectReload().Routing.DefaultOwner, "a")
	write(t, dir, "teams/a.yml", "")
	w.expectError("a.yml: the file is empty")
	w.must(os.Remove(team))
	checkEqual(t, w.expectReload().Routing.DefaultOwner, "default")
}

func TestConfigMapSwapReloads(t *testing.T) {
	dir := t.TempDir()
	publish := func(version, text string) {
		write(t, dir, version+"/thumper.yml", oneCluster+text)
		if err := os.Symlink(version, filepath.Join(dir, "..tmp")); err != nil {
			t.Fatal(err)
		}
		checkEqual(t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")), nil)
	}
	publish("..v1", "include: '*/*.yml'")
	checkEqual(t, os.Symlink("..data/thumper.yml", filepath.Join(dir, "thumper.yml")), nil)
	w := watch(t, dir)
	publish("..v2", "interval: 2s")
	checkEqual(t, w.expectReload().Clusters[0].Interval, 2*time.Second)
}

func TestWatchReloadsOnASignalAndOnAChange(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "thumper.yml", oneCluster)
	first, _ := Load(path)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	force, intervals := make(chan os.Signal, 1), []time.Duration{}
	force <- syscall.SIGHUP
	err := Watch(ctx, first, force, func(c *Config, err error) {
		if err != nil {
			t.Error(err)
			stop()
			return
		}
		write(t, dir, "thumper.yml", oneCluster+"interval: 2s")
		intervals = append(intervals, c.Clusters[0].Interval)
		if len(intervals) == 2 {
			stop()
		}
	})
	checkEqual(t, err, nil)
	checkEqual(t, intervals, []time.Duration{5 * time.Second, 2 * time.Second})
}
