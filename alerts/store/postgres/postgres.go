// Package postgres keeps the ledger and the history in PostgreSQL, for replicas to share. A
// session's advisory lock elects the leader, and an epoch keeps a
// replica that has lost the lock from writing.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

const (
	// lockClass, "Thmp", is the first half of our advisory locks' keys. The second
	// is the table's OID, so ledgers in different schemas elect their own leaders.
	lockClass      = 0x54686d70
	connectTimeout = 3 * time.Second
	closeTimeout   = time.Second
)

// endIdleSession makes the server release the lock of a leader that hangs or is
// disconnected; a working leader calls every second. Older servers lack some of these settings.
const endIdleSession = `
	SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
		('idle_session_timeout', '6s'), ('idle_in_transaction_session_timeout', '6s'), ('tcp_user_timeout', '6s'),
		('tcp_keepalives_idle', '3'), ('tcp_keepalives_interval', '1'), ('tcp_keepalives_count', '3')
	) AS settings (name, wanted) USING (name)`

const tablesExist = `SELECT to_regclass('thumper_ledger') IS NOT NULL AND to_regclass('thumper_epoch') IS NOT NULL`

const createTables = `
	CREATE TABLE IF NOT EXISTS thumper_ledger (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
	CREATE TABLE IF NOT EXISTS thumper_epoch (one boolean PRIMARY KEY DEFAULT true CHECK (one), epoch bigint NOT NULL)`

type pgStore struct {
	config *pgx.ConnConfig

	// conn holds the lock while epoch is not 0. It is nil until it is needed, and after any failure.
	conn  *pgx.Conn
	epoch int64
}

// Open returns a store. It connects on first use, and again after
// each failure, so a server that is down does not keep Thumper from starting.
func Open(dsn model.Secret) (store.Shared, error) {
	config, err := parseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return &pgStore{config: config}, nil
}

func parseConfig(dsn model.Secret) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(dsn.Reveal())
	if err != nil {
		// The library's message quotes the string, and can miss a password in a malformed one.
		return nil, errors.New("ledger.postgres_url is not a usable connection string: " +
			"write postgres://user:password@host:5432/database with special characters percent-encoded, " +
			"and check any sslmode and certificate files that it names")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "thumper"
	}
	return config, nil
}

// use runs work on the session. A failure ends the session, so we always know whether we hold the lock.
func (s *pgStore) use(ctx context.Context, work func() error) (err error) {
	if s.conn == nil {
		err = s.connect(ctx)
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		s.Close()
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

func (s *pgStore) connect(ctx context.Context) (err error) {
	if s.conn, err = pgx.ConnectConfig(ctx, s.config); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, endIdleSession); err != nil {
		return err
	}
	return ensureTables(ctx, s.conn, tablesExist, createTables)
}

func ensureTables(ctx context.Context, conn *pgx.Conn, check, create string) error {
	// Checking first lets a user who may not create tables work with existing ones.
	var exist bool
	if err := conn.QueryRow(ctx, check).Scan(&exist); err != nil || exist {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// IF NOT EXISTS alone fails when two replicas start together.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, lockClass); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, create)
		return err
	})
}

// Close ends the session, which releases the lock.
func (s *pgStore) Close() error {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = s.conn.Close(ctx) // the socket closes either way
	}
	s.conn, s.epoch = nil, 0
	return nil
}

// Lead implements store.Shared.
func (s *pgStore) Lead(ctx context.Context) (int64, error) {
	lead := func() error {
		if s.epoch != 0 {
			return s.conn.Ping(ctx)
		}
		var locked bool
		const tryLock = `SELECT pg_try_advisory_lock($1, 'thumper_ledger'::regclass::oid::int)`
		if err := s.conn.QueryRow(ctx, tryLock, lockClass).Scan(&locked); err != nil || !locked {
			return err
		}
		return s.conn.QueryRow(ctx, `
			INSERT INTO thumper_epoch (epoch) VALUES (1)
			ON CONFLICT (one) DO UPDATE SET epoch = thumper_epoch.epoch + 1 RETURNING epoch`).Scan(&s.epoch)
	}
	err := s.use(ctx, lead)
	if err != nil && ctx.Err() == nil {
		// The server may only have ended the old session, so try a new one.
		err = s.use(ctx, lead)
	}
	return s.epoch, err
}

// Resign implements store.Shared.
func (s *pgStore) Resign(ctx context.Context) error {
	if s.epoch == 0 {
		return nil
	}
	s.epoch = 0
	return s.use(ctx, func() error {
		_, err := s.conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`)
		return err
	})
}

func (s *pgStore) Load(ctx context.Context, prefix string) (records store.Records, err error) {
	err = s.use(ctx, func() error {
		const query = `SELECT key, value FROM thumper_ledger WHERE key >= $1 AND key < $2`
		keys := store.Prefix(prefix)
		rows, _ := s.conn.Query(ctx, query, keys.From, keys.To)
		records, err = collectRecords(rows)
		return err
	})
	return records, err
}

func collectRecords(rows pgx.Rows) (store.Records, error) {
	var key string
	var value []byte
	records := store.Records{}
	_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
		records[key] = value
		return nil
	})
	return records, err
}

func (s *pgStore) Write(ctx context.Context, epoch int64, batch store.Records) error {
	return s.use(ctx, func() error {
		return pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
			if err := fence(ctx, tx, epoch); err != nil {
				return err
			}
			return writeBatch(ctx, tx, "thumper_ledger", batch)
		})
	})
}

func writeBatch(ctx context.Context, tx pgx.Tx, table string, batch store.Records) error {
	var keys, deleted []string
	var values [][]byte
	for key, value := range batch {
		if value == nil {
			deleted = append(deleted, key)
		} else {
			keys, values = append(keys, key), append(values, value)
		}
	}
	_, err := tx.Exec(ctx, `
		WITH deleted AS (DELETE FROM `+table+` WHERE key = ANY($1))
		INSERT INTO `+table+` SELECT * FROM unnest($2::text[], $3::bytea[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value`, deleted, keys, values)
	return err
}

// fence locks the epoch until the transaction ends. A new leader then either sees the whole write, or blocks it.
func fence(ctx context.Context, tx pgx.Tx, epoch int64) error {
	if epoch == store.Unfenced {
		return nil
	}
	tag, err := tx.Exec(ctx, `SELECT FROM thumper_epoch WHERE epoch = $1 FOR SHARE`, epoch)
	if err == nil && tag.RowsAffected() == 0 {
		return store.ErrFenced
	}
	return err
}
