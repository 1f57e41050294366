package notify

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	boltFile = "ledger.db"
	// lockWait covers a predecessor that is still shutting down.
	lockWait = 2 * time.Second
)

var boltBucket = []byte("ledger")

// boltStore is the ledger of a single process, which the file's lock makes the only writer.
type boltStore struct {
	path string
	// db is nil while the disk has no room for the file.
	db *bolt.DB
}

// OpenBolt opens the ledger in dir, and creates both if need be. A file that is
// locked, damaged or of a newer format is an error, and is left as it is. A full
// disk is none: the file is created once there is room.
func OpenBolt(dir string) (Store, error) {
	s := &boltStore{path: filepath.Join(dir, boltFile)}
	if err := s.open(); err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return nil, err
	}
	return s, nil
}

func (s *boltStore) open() error {
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(s.path); err != nil {
			return fmt.Errorf("cannot create state file %s: %w", s.path, err)
		}
	}
	err := guard(func() error { return inspectBolt(s.path) })
	if err == nil {
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockWait})
	}
	_, inaccessible := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("state file %s is locked by another process; stop that Thumper, or give this one its own --state", s.path)
	case errors.Is(err, errNewerFormat):
		return fmt.Errorf("state file %s: %w", s.path, err)
	case inaccessible:
		return fmt.Errorf("cannot open state file: %w", err)
	}
	return fmt.Errorf("state file %s is damaged (%w); restore it, or move it away to start afresh, which tells open incidents again", s.path, err)
}

// createBolt builds the file under another name, so that a crash or a full disk leaves no half of one.
func createBolt(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), boltFile+".new*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	draft.Close()
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(putAll(db, map[string][]byte{formatKey: formatRecord}), db.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// inspectBolt reads the whole file without the means to change it.
func inspectBolt(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	// A panic inside bolt.Open would otherwise leave the file open.
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := bolt.Open(path, 0, &bolt.Options{
		ReadOnly: true, PreLoadFreelist: true, Timeout: lockWait,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err != nil {
		return err
	}
	defer db.Close()
	records, err := getAll(db, "")
	if err != nil {
		return err
	}
	if records[formatKey] == nil {
		return errors.New("it names no format")
	}
	_, err = decodeLedger(records)
	return err
}

// guard turns into an error what bbolt does on a damaged file: panic, or read past the end of its map.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("unreadable page: %v", cause)
		}
	}()
	return use()
}

func (s *boltStore) Load(_ context.Context, prefix string) (records map[string][]byte, err error) {
	if s.db == nil {
		return nil, nil
	}
	err = guard(func() error {
		records, err = getAll(s.db, prefix)
		return err
	})
	return records, err
}

func (s *boltStore) Write(_ context.Context, _ int64, batch map[string][]byte) error {
	if s.db == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	return guard(func() error { return putAll(s.db, batch) })
}

func (s *boltStore) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// seal is stored before each value, because bbolt checksums only its meta pages.
func seal(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func getAll(db *bolt.DB, prefix string) (map[string][]byte, error) {
	records := map[string][]byte{}
	return records, db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(db.Path()); err == nil && info.Size() < tx.Size() {
			return errors.New("it is cut short")
		}
		bucket := tx.Bucket(boltBucket)
		if bucket == nil {
			return errors.New("it holds no ledger")
		}
		cursor := bucket.Cursor()
		for key, value := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
			if len(value) < crc32.Size || !bytes.Equal(value[:crc32.Size], seal(key, value[crc32.Size:])) {
				return errors.New("a record fails its checksum")
			}
			records[string(key)] = bytes.Clone(value[crc32.Size:])
		}
		return nil
	})
}

func putAll(db *bolt.DB, batch map[string][]byte) error {
	return db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(boltBucket)
		if err != nil {
			return err
		}
		// bbolt splits pages only on commit, so a large batch out of order takes quadratic time.
		for _, key := range slices.Sorted(maps.Keys(batch)) {
			if value := batch[key]; value == nil {
				err = bucket.Delete([]byte(key))
			} else {
				err = bucket.Put([]byte(key), append(seal([]byte(key), value), value...))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
