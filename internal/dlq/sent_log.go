package dlq

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// SentLogPattern matches the names of the sent logs in a directory.
const SentLogPattern = "sent-*.log"

// A sent log lists the messages that replays of files have sent, so that a repeated replay leaves them out.
// Each dead-letter queue has one, and the queue's lock protects it. A message is identified by its
// content and the file's name, so the file can be moved or edited between two runs.
//
// An entry has a kind, a hash of the file's name, and a hash of the message.
const (
	nameHashSize = 7
	entrySize    = 1 + nameHashSize + hashSize
)

// The kinds of entry.
const (
	sentEntry = 's'
	// restoredEntry is a message that was put back into the dead-letter queue.
	restoredEntry = 'r'
	// discardedEntry cancels a restoredEntry of any file, because the message must be restorable again.
	discardedEntry = 'd'
	// resetEntry cancels all earlier entries of a file.
	resetEntry = '0'
)

type messageHash [hashSize]byte

func hashMessage(m *Message) messageHash {
	sum := sha256.New()
	_ = writeLine(sum, m) // a hash takes every write
	return messageHash(sum.Sum(nil))
}

type sentLog struct {
	file *os.File
	name [nameHashSize]byte
	// earlier counts the messages of the file that earlier runs have sent. A file can have identical messages.
	earlier map[messageHash]sentCount
}

type sentCount struct{ all, restored int32 }

// sentLogPath includes the addresses, because two configs can use one name for different clusters.
func (s *session) sentLogPath() string {
	queue := fmt.Appendf(nil, "%q %q %q %q", s.Cluster.Name, s.Cluster.URLs, s.ID.Vhost, s.ID.Name)
	return filepath.Join(s.StateDir, fmt.Sprintf("sent-%.16x.log", sha256.Sum256(queue)))
}

// openSentLog returns nil if there is no log, and flags do not create one.
func (s *session) openSentLog(flags int) (*sentLog, error) {
	if s.StateDir == "" {
		return nil, nil
	}
	creates := flags&os.O_CREATE != 0
	if creates {
		if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(s.sentLogPath(), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && !creates {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if creates {
		SyncDirectory(file)
	}
	return &sentLog{file: file, earlier: map[messageHash]sentCount{}}, nil
}

// loadSentLog reads what earlier runs have sent from the named file. A dry run writes nothing.
func (r *replayer) loadSentLog(name string) (err error) {
	flags := os.O_RDONLY
	if r.options.Move {
		flags = os.O_RDWR | os.O_CREATE
	}
	if r.log, err = r.openSentLog(flags); err != nil { // with --record, a replay needs no state directory
		r.notice("Cannot keep track of what is sent, so every run starts at the first line: " + err.Error())
	}
	if r.log == nil {
		return nil
	}
	sum := sha256.Sum256([]byte(filepath.Base(name)))
	r.log.name = [nameHashSize]byte(sum[:])
	switch {
	case !r.options.Again:
		return r.log.read()
	case r.options.Move:
		return r.log.append(resetEntry, []messageHash{{}})
	}
	return nil
}

func (l *sentLog) read() error {
	in := bufio.NewReader(l.file)
	for entry := make([]byte, entrySize); ; {
		if _, err := io.ReadFull(in, entry); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		kind, name, hash := entry[0], [nameHashSize]byte(entry[1:]), messageHash(entry[1+nameHashSize:])
		switch count := l.earlier[hash]; {
		case kind == discardedEntry && count.restored > 0:
			l.earlier[hash] = sentCount{count.all - 1, count.restored - 1}
		case name != l.name:
		case kind == sentEntry:
			l.earlier[hash] = sentCount{count.all + 1, count.restored}
		case kind == restoredEntry:
			l.earlier[hash] = sentCount{count.all + 1, count.restored + 1}
		case kind == resetEntry:
			clear(l.earlier)
		}
	}
}

// takeSent reports whether an earlier run has sent the message. If so, one of its entries is used up.
func (l *sentLog) takeSent(m *Message) bool {
	if l == nil || len(l.earlier) == 0 {
		return false
	}
	hash := hashMessage(m)
	count := l.earlier[hash]
	if count.all == 0 {
		return false
	}
	count.all--
	l.earlier[hash] = count
	return true
}

// add does nothing if there is no log.
func (l *sentLog) add(kind byte, messages []*takenMessage) error {
	if l == nil || len(messages) == 0 {
		return nil
	}
	hashes := make([]messageHash, len(messages))
	for i, m := range messages {
		hashes[i] = hashMessage(m.Message)
	}
	return l.append(kind, hashes)
}

func (l *sentLog) append(kind byte, hashes []messageHash) error {
	entries := make([]byte, 0, len(hashes)*entrySize)
	for _, hash := range hashes {
		entries = append(append(append(entries, kind), l.name[:]...), hash[:]...)
	}
	end, err := l.file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = l.file.WriteAt(entries, end-end%entrySize) // a kill or a full disk can leave a part of an entry
	}
	if err = cmp.Or(err, l.file.Sync()); err != nil {
		return fmt.Errorf("writing the list of sent messages: %w", err)
	}
	return nil
}

func (l *sentLog) close() {
	if l != nil {
		l.file.Close()
	}
}
