package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/thumper/thumper/model"
)

const oneCluster = "clusters: [{urls: http://rmq:15672}]\n"

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tryLoad loads text as thumper.yml, next to other files given as name and content.
// The problems come without the temporary folder.
func tryLoad(t testing.TB, text string, others ...string) (*Config, string) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(others); i += 2 {
		write(t, dir, others[i], others[i+1])
	}
	c, err := Load(write(t, dir, "thumper.yml", text))
	if err != nil {
		return nil, strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "")
	}
	return c, ""
}

func load(t testing.TB, text string, others ...string) *Config {
	t.Helper()
	c, problems := tryLoad(t, text, others...)
	if problems != "" {
		t.Fatalf("%s\nwas rejected:\n%s", text, problems)
	}
	return c
}

func checkEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	zones := cmp.Comparer(func(a, b *time.Location) bool { return a.String() == b.String() })
	if diff := cmp.Diff(want, got, zones, cmpopts.IgnoreFields(model.Owner{}, "Covers")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// filesRead lists the config, its includes, its secrets and its certificates.
func filesRead(c *Config) (paths []string) {
	for file := range c.inputs {
		if !file.glob {
			paths = append(paths, file.path)
		}
	}
	return paths
}
