package store

import (
	"bytes"
	"cmp"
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
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	boltFile = "ledger.db"
	// lockTimeout allows for an earlier process that is still shutting down.
	lockTimeout = 2 * time.Second
)

var (
	boltBucket    = []byte("ledger")
	errUnreadable = errors.New("unreadable data")
)

// boltStore is the ledger of a single process, which locks the file.
type boltStore struct {
	path     string
	validate func(Records) error
	// db is nil while the disk has no room for the file.
	db *bolt.DB
}

// OpenBolt opens the ledger in dir, and creates both if necessary. It fails, and leaves the file unchanged,
// if the file is locked, damaged or of a newer format, or if validate rejects its records.
// A full disk is not an error: the file is created once there is room.
func OpenBolt(dir string, validate func(Records) error) (Store, error) {
	s := &boltStore{path: filepath.Join(dir, boltFile), validate: validate}
	if err := s.open(); err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return nil, err
	}
	return s, nil
}

func (s *boltStore) open() error {
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		if err := createBolt(s.path, boltBucket, Records{FormatKey: []byte(strconv.Itoa(Format))}); err != nil {
			return fmt.Errorf("cannot create state file %s: %w", s.path, err)
		}
	}
	err := catchPanic(s.inspect)
	if err == nil {
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockTimeout})
	}
	_, inaccessible := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("state file %s is locked by another process; "+
			"stop that Thumper, or give this one its own --state", s.path)
	case errors.Is(err, ErrNewerFormat):
		return fmt.Errorf("state file %s: %w", s.path, err)
	case inaccessible:
		return fmt.Errorf("cannot open state file: %w", err)
	}
	return fmt.Errorf("state file %s is damaged (%w); restore it, or move it away "+
		"to start with an empty one, which sends open incidents again", s.path, err)
}

// createBolt builds the file under another name, so that a crash or a full disk leaves no partial file.
func createBolt(path string, bucket []byte, records Records) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	unfinished, _ := fs.Glob(os.DirFS(filepath.Dir(path)), filepath.Base(path)+".new*") // the pattern is valid
	for _, name := range unfinished {
		_ = os.Remove(filepath.Join(filepath.Dir(path), name)) // it does no harm
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	temp.Close()
	db, err := bolt.Open(temp.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(putAll(db, bucket, records), db.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// inspect reads and checks the whole file in read-only mode.
func (s *boltStore) inspect() error {
	file, err := os.Open(s.path)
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
	db, err := bolt.Open(s.path, 0, &bolt.Options{
		ReadOnly: true, PreLoadFreelist: true, Timeout: lockTimeout,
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
	if records[FormatKey] == nil {
		return errors.New("it has no format record")
	}
	return cmp.Or(checkFormat(records), s.validate(records))
}

// catchPanic returns an error when a damaged file makes bbolt panic, or read past the end of its memory map.
func catchPanic(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errUnreadable, cause)
		}
	}()
	return use()
}

func (s *boltStore) Load(_ context.Context, prefix string) (records Records, err error) {
	if s.db == nil {
		return nil, nil
	}
	err = catchPanic(func() error {
		records, err = getAll(s.db, prefix)
		return err
	})
	return records, err
}

func (s *boltStore) Write(_ context.Context, _ int64, batch Records) error {
	if s.db == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	return catchPanic(func() error { return putAll(s.db, boltBucket, batch) })
}

func (s *boltStore) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

const checksumSize = crc32.Size

// checksum is stored before each value, because bbolt checksums only its meta pages.
func checksum(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

// verify returns a stored value without its checksum.
func verify(key, stored []byte) ([]byte, error) {
	if len(stored) < checksumSize || !bytes.Equal(stored[:checksumSize], checksum(key, stored[checksumSize:])) {
		return nil, fmt.Errorf("%w: a record fails its checksum", errUnreadable)
	}
	return stored[checksumSize:], nil
}

func getAll(db *bolt.DB, prefix string) (Records, error) {
	records := Records{}
	return records, db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(db.Path()); err == nil && info.Size() < tx.Size() {
			return errors.New("it is truncated")
		}
		bucket := tx.Bucket(boltBucket)
		if bucket == nil {
			return errors.New("it holds no ledger")
		}
		cursor := bucket.Cursor()
		start := []byte(prefix)
		for key, stored := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, stored = cursor.Next() {
			value, err := verify(key, stored)
			if err != nil {
				return err
			}
			records[string(key)] = bytes.Clone(value)
		}
		return nil
	})
}

func putAll(db *bolt.DB, name []byte, batch Records) error {
	return db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		return putInto(bucket, batch)
	})
}

func putInto(bucket *bolt.Bucket, batch Records) (err error) {
	// bbolt splits pages only on commit, so a large batch out of order takes quadratic time.
	for _, key := range slices.Sorted(maps.Keys(batch)) {
		if value := batch[key]; value == nil {
			err = bucket.Delete([]byte(key))
		} else {
			err = bucket.Put([]byte(key), append(checksum([]byte(key), value), value...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
