package notify

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
)

func openBolt(t testing.TB, dir string) store.Store {
	t.Helper()
	st, err := store.OpenBolt(dir, ValidateLedger)
	check(t, err)
	t.Cleanup(func() { st.Close() })
	return st
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

// dirWith returns a state directory whose ledger has this content.
func dirWith(t testing.TB, content []byte) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "ledger.db"), content, 0o600))
	return dir
}

// fileWith returns the bytes of a ledger that holds these records.
func fileWith(t *testing.T, records map[string][]byte) []byte {
	dir := t.TempDir()
	st := openBolt(t, dir)
	check(t, st.Write(t.Context(), 1, records))
	check(t, st.Close())
	return readFile(t, filepath.Join(dir, "ledger.db"))
}

// A ledger written by any release must open in every later one, so this file is never regenerated.
const format1 = "testdata/format1.db"

func TestAFormat1LedgerContinues(t *testing.T) {
	e := newEnv(t, escalating())
	e.store, e.now = openBolt(t, dirWith(t, readFile(t, format1))), monday.Add(3*time.Minute)
	e.restart()
	equal(t, "progress", e.planner.ensureCluster("prod").Progress[0].Stuck, time.Minute)
	setFormat1Breaches(e)
	e.run(40 * time.Minute)
	e.expect("payments opened slow")
	e.recover(orders)
	e.run(2 * time.Minute)
	equal(t, "thread", e.expect("payments resolved orders")[0].Message, MessageRef{Channel: "payments", Timestamp: "0"})
}

func TestAnOwnerCanBeRenamedWithTheUpgradeFromFormat1(t *testing.T) {
	e := newEnv(t, escalating())
	e.store, e.now = openBolt(t, dirWith(t, readFile(t, format1))), monday.Add(3*time.Minute)
	e.routing.Owners[0].Name = "billing"
	e.restart()
	e.set(breach(model.Stalled, orders, critical, ownedBy("billing")))
	e.run(10 * time.Minute)
	e.expect()
	e.recover(orders)
	e.run(2 * time.Minute)
	equal(t, "thread", e.expect("billing resolved orders")[0].Message, MessageRef{Channel: "payments", Timestamp: "0"})
}

// setFormat1Breaches sets what had breached for two minutes when the file was written.
// The queue orders was acknowledged, and the queue muted was silenced.
func setFormat1Breaches(e *env) {
	e.set(breach(model.Stalled, orders, critical), breach(model.AutoAck, orders, audited))
	e.set(breach(model.Backlog, queue("slow"), after(41*time.Minute)))
	e.set(breach(model.Backlog, queue("muted")))
	e.set(breach(model.DeadLetters, queue("old"), uncovered))
}

func TestALedgerInUseIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	openBolt(t, dir)
	_, err := store.OpenBolt(dir, ValidateLedger)
	contains(t, fmt.Sprint(err), "is locked by another process")
}

func TestALedgerThatCannotBeReadIsRefusedAndLeftAsItIs(t *testing.T) {
	good := readFile(t, format1)
	newer := fileWith(t, store.Records{store.FormatKey: []byte("3")})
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
		"a newer format":   {newer, "a newer Thumper wrote this ledger: its format is 3"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, c.content)
			_, err := store.OpenBolt(dir, ValidateLedger)
			contains(t, fmt.Sprint(err), c.want)
			contains(t, err.Error(), filepath.Join(dir, "ledger.db"))
			equal(t, "the file is unchanged", bytes.Equal(readFile(t, filepath.Join(dir, "ledger.db")), c.content), true)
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
		st, err := store.OpenBolt(dirWith(t, content), ValidateLedger)
		if err == nil {
			check(t, st.Close())
			continue
		}
		refused++
		contains(t, err.Error(), "is damaged")
	}
	equal(t, "some were refused", refused > 50, true)
}

func FuzzLedgerRecords(f *testing.F) {
	e := newEnv(f)
	setFormat1Breaches(e)
	e.run(time.Minute)
	for key, record := range e.memory().records {
		f.Add(key, record)
	}
	f.Fuzz(func(t *testing.T, key string, record []byte) {
		records := map[string][]byte{key: record}
		// Another format is refused or migrated before the records are read.
		if _, err := decodeLedger(store.Loaded{Records: records}); err != nil || key == store.FormatKey {
			return
		}
		e := newEnv(t)
		e.store = &memoryStore{records: records}
		e.restart()
		setFormat1Breaches(e)
		e.run(poll)
		e.recover()
		e.run(2 * time.Minute)
	})
}

func FuzzAFormat1LedgerThatIsAcceptedIsAcceptedAfterItsMigration(f *testing.F) {
	old, err := openBolt(f, dirWith(f, readFile(f, format1))).Load(f.Context(), "")
	check(f, err)
	keys := slices.Sorted(maps.Keys(old))
	for i, key := range keys {
		f.Add(uint8(i), old[key])
	}
	f.Fuzz(func(t *testing.T, index uint8, record []byte) {
		records := maps.Clone(old)
		records[keys[int(index)%len(keys)]] = record
		if string(records[store.FormatKey]) != "1" || ValidateLedger(records) != nil {
			return
		}
		e := newEnv(t, escalating())
		e.store, e.now = &memoryStore{records: records}, monday.Add(3*time.Minute)
		e.restart()
		setFormat1Breaches(e)
		e.run(poll)
		equal(t, "format", string(e.memory().records[store.FormatKey]), fmt.Sprint(store.Format))
		check(t, ValidateLedger(e.memory().records))
	})
}
