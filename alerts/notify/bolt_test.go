package notify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func openBolt(t *testing.T, dir string) Store {
	t.Helper()
	store, err := OpenBolt(dir)
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

// dirWith returns a state directory whose ledger has this content.
func dirWith(t *testing.T, content []byte) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, boltFile), content, 0o600))
	return dir
}

// fileWith returns the bytes of a ledger that holds these records.
func fileWith(t *testing.T, records map[string][]byte) []byte {
	dir := t.TempDir()
	store := openBolt(t, dir)
	check(t, store.Write(t.Context(), 1, records))
	check(t, store.Close())
	return readFile(t, filepath.Join(dir, boltFile))
}

// A ledger written by any release must open in every later one, so this file is never regenerated.
const format1 = "testdata/format1.db"

func TestAFormat1LedgerCarriesOn(t *testing.T) {
	w := newWorld(t, escalating())
	w.store, w.now = openBolt(t, dirWith(t, readFile(t, format1))), monday.Add(3*time.Minute)
	w.restart()
	equal(t, "progress", w.planner.cluster("prod").Progress[0].Stuck, time.Minute)
	troubleOfFormat1(w)
	w.run(40 * time.Minute)
	w.expect("payments opened slow")
	w.heal(orders)
	w.run(2 * time.Minute)
	equal(t, "thread", w.expect("payments resolved orders")[0].Message, MessageRef{Channel: "payments", Timestamp: "0"})
}

// troubleOfFormat1 had gone on for two minutes when the file was written. orders was acknowledged, and muted silenced.
func troubleOfFormat1(w *world) {
	w.set(breach(model.Stalled, orders, critical), breach(model.AutoAck, orders, audited))
	w.set(breach(model.Backlog, queue("slow"), after(41*time.Minute)))
	w.set(breach(model.Backlog, queue("muted")))
	w.set(breach(model.DeadLetters, queue("old"), uncovered))
}

func TestALedgerInUseIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	openBolt(t, dir)
	_, err := OpenBolt(dir)
	contains(t, fmt.Sprint(err), "is locked by another process")
}

func TestALedgerThatCannotBeReadIsRefusedAndLeftAsItIs(t *testing.T) {
	good := readFile(t, format1)
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":            {[]byte{}, "is damaged"},
		"not a database":   {bytes.Repeat([]byte("interval: 5s\n"), 2000), "is damaged"},
		"cut in its meta":  {good[:100], "is damaged"},
		"cut after it":     {good[:8192], "is damaged"},
		"cut in its pages": {good[:16384], "is damaged"},
		"zeroed pages":     {append(bytes.Clone(good[:8192]), make([]byte, len(good)-8192)...), "is damaged"},
		"a changed letter": {bytes.ReplaceAll(good, []byte("migration"), []byte("migratiom")), "fails its checksum"},
		"a foreign record": {fileWith(t, map[string][]byte{deliveryPrefix + "x": []byte("{}")}), "is damaged"},
		"a newer format":   {fileWith(t, map[string][]byte{formatKey: []byte("2")}), "a newer Thumper wrote this ledger: its format is 2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, c.content)
			_, err := OpenBolt(dir)
			contains(t, fmt.Sprint(err), c.want)
			contains(t, err.Error(), filepath.Join(dir, boltFile))
			equal(t, "the file is unchanged", bytes.Equal(readFile(t, filepath.Join(dir, boltFile)), c.content), true)
		})
	}
}

func TestRandomDamageNeverPanics(t *testing.T) {
	good, random, refused := readFile(t, format1), rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		content := bytes.Clone(good)
		// A page's structure is in its first bytes.
		for range 3 {
			content[4096*random.IntN(len(content)/4096)+random.IntN(96)] = byte(random.Uint32())
		}
		if store, err := OpenBolt(dirWith(t, content)); err == nil {
			check(t, store.Close())
		} else if refused++; !strings.Contains(err.Error(), "is damaged") {
			t.Fatal(err)
		}
	}
	equal(t, "some were refused", refused > 50, true)
}

func FuzzLedgerRecords(f *testing.F) {
	w := newWorld(f)
	troubleOfFormat1(w)
	w.run(time.Minute)
	for key, record := range w.store.(*memoryStore).records {
		f.Add(key, record)
	}
	f.Fuzz(func(t *testing.T, key string, record []byte) {
		records := map[string][]byte{key: record}
		if _, err := decodeLedger(records); err != nil {
			return
		}
		w := newWorld(t)
		w.store = &memoryStore{records: records}
		w.restart()
		troubleOfFormat1(w)
		w.run(poll)
		w.heal()
		w.run(2 * time.Minute)
	})
}
