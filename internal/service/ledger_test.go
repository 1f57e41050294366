package service

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/test/rig"
)

func TestUnusablePostgresURLNamesItsVariable(t *testing.T) {
	t.Setenv("THUMPER_LEDGER_POSTGRES_URL", "hunter2")
	_, _, err := openStores(rig.Must(config.FromURL("http://rmq"))(t), "", slog.Default())
	got := fmt.Sprint(err)
	if !strings.HasPrefix(got, "THUMPER_LEDGER_POSTGRES_URL: ") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q, want the variable's name without its value", got)
	}
}
