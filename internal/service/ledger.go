package service

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/alerts/store/postgres"
	"github.com/thumper/thumper/internal/config"
)

func openStores(cfg *config.Config, dir string, log *slog.Logger) (store.Store, store.History, error) {
	if cfg.Postgres != "" {
		ledger, err := postgres.Open(cfg.Postgres)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", cfg.PostgresSource, err)
		}
		past, err := postgres.OpenHistory(cfg.Postgres)
		return ledger, past, err
	}
	if dir == "" {
		var err error
		if dir, err = defaultStateDir(cfg); err != nil {
			return nil, nil, fmt.Errorf("no directory for the ledger: %w; give one with --state or THUMPER_STATE", err)
		}
	}
	ledger, err := store.OpenBolt(dir, notify.ValidateLedger)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (--state or THUMPER_STATE sets the directory)", err)
	}
	log.Info("ledger opened", "dir", dir)
	return ledger, store.OpenBoltHistory(dir), nil
}

// defaultStateDir is the same from any working directory, and differs between
// configs, so that a restart never posts again and two processes never share a ledger.
func defaultStateDir(cfg *config.Config) (string, error) {
	base, err := config.StateDir()
	if err != nil {
		return "", err
	}
	identity := cfg.Clusters[0].URLs[0]
	if cfg.Path != "" {
		if identity, err = filepath.Abs(cfg.Path); err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256([]byte(identity))
	return filepath.Join(base, fmt.Sprintf("%x", sum[:6])), nil
}

// deadLetterDir keeps what the server discards or rescues. It is "" if there is no state directory, which PostgreSQL
// does not need. A discard is then refused.
func deadLetterDir(cfg *config.Config, stateDir string) string {
	if stateDir == "" {
		var err error
		if stateDir, err = defaultStateDir(cfg); err != nil {
			return ""
		}
	}
	return filepath.Join(stateDir, "dead-letters")
}
