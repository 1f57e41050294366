package rig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Golden compares got with a committed file. UPDATE_GOLDEN=1 rewrites the file.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") != "" {
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(Must(os.ReadFile(path))(t)), got); diff != "" {
		t.Errorf("%s differs (-file +got); UPDATE_GOLDEN=1 rewrites it:\n%s", path, diff)
	}
}
