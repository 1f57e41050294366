package postgres

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

const (
	// historyLockClass, "ThmH", is like lockClass, for the lock that an Update holds.
	historyLockClass = 0x54686d48
	// historyConnections are in addition to the ledger's, so that nothing here can delay the ledger.
	historyConnections = 4
	// A scan reads firstChunk records, and then chunks that grow to maxChunk, because most scans stop early.
	firstChunk = 256
	maxChunk   = 32 << 10
)

const createHistory = `
	CREATE TABLE IF NOT EXISTS thumper_history (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL)
		PARTITION BY RANGE (key);
	CREATE TABLE IF NOT EXISTS thumper_history_summaries PARTITION OF thumper_history
		FOR VALUES FROM ('` + store.SummaryPrefix + `') TO ('` + store.SummaryPrefix + `~');
	CREATE TABLE IF NOT EXISTS thumper_history_details PARTITION OF thumper_history DEFAULT`

type pgHistory struct {
	pool *pgxpool.Pool
	// ready means that the tables were there at the latest call.
	ready atomic.Bool
}

// OpenHistory returns the history in the ledger's database. Like Open, it connects on first use.
func OpenHistory(dsn model.Secret) (store.History, error) {
	conn, err := parseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig("")
	if err != nil {
		return nil, err
	}
	config.ConnConfig, config.MaxConns = conn, historyConnections
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &pgHistory{pool: pool}, err
}

func (h *pgHistory) use(ctx context.Context, work func(*pgx.Conn) error) error {
	err := h.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if !h.ready.Load() {
			err := ensureTables(ctx, conn.Conn(), `SELECT to_regclass('thumper_history') IS NOT NULL`, createHistory)
			if err != nil {
				return err
			}
		}
		return work(conn.Conn())
	})
	h.ready.Store(err == nil)
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

func (h *pgHistory) Get(ctx context.Context, keys []string) (records store.Records, err error) {
	err = h.use(ctx, func(conn *pgx.Conn) error {
		records, err = getHistory(ctx, conn, keys)
		return err
	})
	return records, err
}

func getHistory(ctx context.Context, conn *pgx.Conn, keys []string) (store.Records, error) {
	rows, _ := conn.Query(ctx, `SELECT key, value FROM thumper_history WHERE key = ANY($1)`, keys)
	return collectRecords(rows)
}

func (h *pgHistory) Scan(ctx context.Context, r store.Range, visit func(string, []byte) bool) error {
	query := `SELECT key, value FROM thumper_history WHERE key >= $1 AND key < $2`
	// A plan that is made for these very values reads one partition, and uses its index.
	args := []any{pgx.QueryExecModeCacheDescribe, r.From, r.To}
	for _, part := range r.Containing {
		query += fmt.Sprintf(` AND position($%d::bytea IN value) BETWEEN 1 AND position('\x00' IN value)`, len(args))
		args = append(args, part)
	}
	return h.use(ctx, func(conn *pgx.Conn) error {
		for chunk := firstChunk; ; chunk = min(8*chunk, maxChunk) {
			rows, _ := conn.Query(ctx, query+orderAndLimit(r, chunk), args...)
			count, key, more := 0, "", true
			for ; more && rows.Next(); count++ {
				row := rows.RawValues()
				key = string(row[0])
				more = visit(key, row[1])
			}
			rows.Close()
			if rows.Err() != nil || !more || count < chunk || r.Whole {
				return rows.Err()
			}
			if r.Descending {
				args[2] = key
			} else {
				args[1] = key + "\x01"
			}
		}
	})
}

func orderAndLimit(r store.Range, limit int) string {
	switch {
	case r.Whole:
		return ""
	case r.Descending:
		return " ORDER BY key DESC LIMIT " + strconv.Itoa(limit)
	}
	return " ORDER BY key LIMIT " + strconv.Itoa(limit)
}

func (h *pgHistory) Update(ctx context.Context, change func(store.Getter) (store.Records, error)) error {
	return h.use(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			// The time-out frees the lock of a replica that hangs.
			const lock = `SELECT set_config('idle_in_transaction_session_timeout', '15s', true),
				pg_advisory_xact_lock($1, 'thumper_history'::regclass::oid::int)`
			if _, err := tx.Exec(ctx, lock, historyLockClass); err != nil {
				return err
			}
			batch, err := change(func(keys []string) (store.Records, error) { return getHistory(ctx, conn, keys) })
			if err != nil {
				return err
			}
			return writeBatch(ctx, tx, "thumper_history", batch)
		})
	})
}

func (h *pgHistory) Close() error {
	h.pool.Close()
	return nil
}
