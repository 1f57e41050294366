package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/test/rig"
)

func TestEveryFlagOfServeHasADocumentedVariable(t *testing.T) {
	manual := read(t, filepath.Join(rig.Root(), "docs", "configuration.md"))
	flags := serveCommand().Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "THUMPER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(manual, "`"+name+"`") {
				t.Error("the manual does not name it")
			}
			t.Setenv("THUMPER_CONFIG", "")
			before := rig.Must(config.ReadFlags(flags, nil))(t)
			t.Setenv(name, "http://changed")
			if flag.Name == "url" {
				rig.Must(config.FromFlags(flags))(t)
			} else if before == rig.Must(config.ReadFlags(flags, nil))(t) {
				t.Error("it changes nothing")
			}
		})
	})
}
