package service

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/thumper/thumper/internal/config"
)

// gcPercent is how much the heap may grow between two collections. Go's default lets it double, but nearly
// all of it is the inventory, which stays in use. A memory limit would not do: a larger broker needs more.
const gcPercent = 10

// jobGCPercent applies while dead letters are read, because every message becomes garbage at once.
const jobGCPercent = 100

// setGCPercent does nothing if the user has set GOGC or GOMEMLIMIT.
func setGCPercent(duringJob bool) {
	switch {
	case os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "":
	case duringJob:
		debug.SetGCPercent(jobGCPercent)
	default:
		debug.SetGCPercent(gcPercent)
	}
}

func newLogger(out io.Writer, flags config.Flags) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(flags.LogLevel)); err != nil {
		return nil, errors.New("--log-level or THUMPER_LOG_LEVEL: use debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch flags.LogFormat {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, errors.New("--log-format or THUMPER_LOG_FORMAT: use text or json")
}
