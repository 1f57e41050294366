// Package check runs the sources and rules once for thumper check, and reports the result by owner, as text or as
// JSON.
package check

import (
	"context"

	"github.com/thumper/thumper/internal/config"
	"github.com/thumper/thumper/internal/monitor"
)

// Offline reports on a config that has loaded, and contacts nothing.
func Offline(cfg *config.Config, options monitor.OnceOptions) (*Result, error) {
	if options.Cluster != "" {
		if _, err := cfg.Cluster(options.Cluster); err != nil {
			return nil, err
		}
	}
	return newResult(cfg, nil, options.TargetVersion), nil
}

// Live reads the brokers and the apps.
func Live(ctx context.Context, cfg *config.Config, options monitor.OnceOptions) (*Result, error) {
	if _, err := Offline(cfg, options); err != nil {
		return nil, err
	}
	reports := monitor.Once(ctx, cfg, options)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newResult(cfg, reports, options.TargetVersion), nil
}
