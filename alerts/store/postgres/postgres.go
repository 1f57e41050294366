// Package postgres keeps the ledger in PostgreSQL, for replicas to share. A
// session's advisory lock picks the one that notifies, and an epoch keeps a
// replica that has lost the lock from writing.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
)

const (
	// lockClass, "Thmp", is the first half of our advisory locks' keys. The second
	// is the table's OID, so ledgers in different schemas elect their own leaders.
	lockClass      = 0x54686d70
	connectTimeout = 3 * time.Second
)

// endSilentSession has the server free the lock of a leader that hangs or is
// cut off; a working one calls every second. Older servers lack some of these settings.
const endSilentSession = `
	SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
		('idle_session_timeout', '6s'), ('idle_in_transaction_session_timeout', '6s'), ('tcp_user_timeout', '6s'),
		('tcp_keepalives_idle', '3'), ('tcp_keepalives_interval', '1'), ('tcp_keepalives_count', '3')
	) AS settings (name, wanted) USING (name)`

const createTables = `
	CREATE TABLE IF NOT EXISTS thumper_ledger (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
	CREATE TABLE IF NOT EXISTS thumper_epoch (one boolean PRIMARY KEY DEFAULT true CHECK (one), epoch bigint NOT NULL)`

type store struct {
	config *pgx.ConnConfig
	log    *slog.Logger

	mu sync.Mutex
	// conn holds the lock while epoch is not 0. It is nil until it is needed, and after any failure.
	conn  *pgx.Conn
	epoch int64
}

// Open returns an notify.SharedStore. It connects on first use, and again after
// each failure, so a server that is down does not keep Thumper from starting.
func Open(_ context.Context, dsn model.Secret, log *slog.Logger) (notify.Store, error) {
	config, err := pgx.ParseConfig(dsn.Reveal())
	if err != nil {
		// The library's message quotes the string, and can miss a password in a malformed one.
		return nil, errors.New("ledger.postgres_url is not a usable connection string: write postgres://user:password@host:5432/database " +
			"with special characters percent-encoded, and check any sslmode and certificate files that it names")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "thumper"
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &store{config: config, log: log}, nil
}

// use runs work on the session. A failure ends the session, so the lock is never held in doubt.
func (s *store) use(ctx context.Context, work func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		err = s.connect(ctx)
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		s.disconnect()
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

func (s *store) connect(ctx context.Context) (err error) {
	if s.conn, err = pgx.ConnectConfig(ctx, s.config); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, endSilentSession); err != nil {
		return err
	}
	s.log.Debug("connected to PostgreSQL", "host", s.config.Host, "database", s.config.Database)
	// Asking first lets a user who may not create tables work with existing ones.
	var exist bool
	err = s.conn.QueryRow(ctx, `SELECT to_regclass('thumper_ledger') IS NOT NULL AND to_regclass('thumper_epoch') IS NOT NULL`).Scan(&exist)
	if err != nil || exist {
		return err
	}
	return pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
		// IF NOT EXISTS alone fails when two replicas start together.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, lockClass); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, createTables)
		return err
	})
}

func (s *store) disconnect() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx) // the socket closes either way
	}
	s.conn, s.epoch = nil, 0
}

// Lead implements notify.SharedStore.
func (s *store) Lead(ctx context.Context) (epoch int64, err error) {
	lead := func() error {
		defer func() { epoch = s.epoch }()
		if s.epoch != 0 {
			return s.conn.Ping(ctx)
		}
		var locked bool
		err := s.conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1, 'thumper_ledger'::regclass::oid::int)`, lockClass).Scan(&locked)
		if err != nil || !locked {
			return err
		}
		return s.conn.QueryRow(ctx, `
			INSERT INTO thumper_epoch (epoch) VALUES (1)
			ON CONFLICT (one) DO UPDATE SET epoch = thumper_epoch.epoch + 1 RETURNING epoch`).Scan(&s.epoch)
	}
	// A session that the server has ended says nothing of whether it can be reached.
	if err = s.use(ctx, lead); err != nil && ctx.Err() == nil {
		err = s.use(ctx, lead)
	}
	if err != nil {
		return 0, err
	}
	return epoch, nil
}

func (s *store) Load(ctx context.Context, prefix string) (map[string][]byte, error) {
	records := map[string][]byte{}
	return records, s.use(ctx, func() error {
		var key string
		var value []byte
		// Keys are ASCII, so the range is the prefix, and can use the index.
		rows, _ := s.conn.Query(ctx, `SELECT key, value FROM thumper_ledger WHERE key >= $1 AND key < $2`, prefix, prefix+"\x7f")
		_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
			records[key] = value
			return nil
		})
		return err
	})
}

func (s *store) Write(ctx context.Context, epoch int64, batch map[string][]byte) error {
	var keys, deleted []string
	var values [][]byte
	for key, value := range batch {
		if value == nil {
			deleted = append(deleted, key)
		} else {
			keys, values = append(keys, key), append(values, value)
		}
	}
	return s.use(ctx, func() error {
		return pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
			if err := fence(ctx, tx, epoch); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `
				WITH deleted AS (DELETE FROM thumper_ledger WHERE key = ANY($1))
				INSERT INTO thumper_ledger SELECT * FROM unnest($2::text[], $3::bytea[])
				ON CONFLICT (key) DO UPDATE SET value = excluded.value`, deleted, keys, values)
			return err
		})
	})
}

// fence holds the epoch until the transaction ends, so a successor reads all of a write or precedes it.
func fence(ctx context.Context, tx pgx.Tx, epoch int64) error {
	if epoch == notify.Unfenced {
		return nil
	}
	tag, err := tx.Exec(ctx, `SELECT FROM thumper_epoch WHERE epoch = $1 FOR SHARE`, epoch)
	if err == nil && tag.RowsAffected() == 0 {
		return notify.ErrFenced
	}
	return err
}

// Close gives up the lead.
func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
	return nil
}
