package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/store/postgres"
	"github.com/thumper/thumper/internal/config"
)

func openStore(ctx context.Context, options Options) (notify.Store, error) {
	if options.Config.Postgres != "" {
		return postgres.Open(ctx, options.Config.Postgres, options.Log)
	}
	dir := options.StateDir
	if dir == "" {
		var err error
		if dir, err = defaultStateDir(options); err != nil {
			return nil, fmt.Errorf("no place for the ledger: %w; give one with --state", err)
		}
	}
	store, err := notify.OpenBolt(dir)
	if err == nil {
		options.Log.Info("ledger opened", "dir", dir)
	}
	return store, err
}

// defaultStateDir is the same from any working directory, and differs between
// configs, so that a restart never posts again and two Thumpers never share a ledger.
func defaultStateDir(options Options) (string, error) {
	base, err := config.StateDir()
	if err != nil {
		return "", err
	}
	identity := options.Config.Clusters[0].URLs[0]
	if options.Path != "" {
		if identity, err = filepath.Abs(options.Path); err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256([]byte(identity))
	return filepath.Join(base, fmt.Sprintf("%x", sum[:6])), nil
}
