package postgres

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func open(t *testing.T, url string) notify.SharedStore {
	store := rig.Must(Open(t.Context(), model.Secret(url), nil))(t)
	t.Cleanup(func() { store.Close() })
	return store.(notify.SharedStore)
}

func newURL(t *testing.T) string {
	server := rig.SharedPostgres(t)
	return rig.PostgresURL(server.Address, server.NewDatabase(t))
}

func expectRecords(t *testing.T, store notify.Store, prefix, want string) {
	t.Helper()
	if got := fmt.Sprintf("%s", rig.Must(store.Load(t.Context(), prefix))(t)); got != want {
		t.Fatalf("the records under %q are %s, want %s", prefix, got, want)
	}
}

func TestABatchIsWrittenWholeOrNotAtAll(t *testing.T) {
	store := open(t, newURL(t))
	epoch := rig.Must(store.Lead(t.Context()))(t)
	rig.Check(t, store.Write(t.Context(), epoch, map[string][]byte{"a/1": []byte("x"), "a/2": []byte("y"), "b": []byte("z")}))
	rig.Check(t, store.Write(t.Context(), epoch, map[string][]byte{"a/1": nil, "a/2": []byte("new"), "absent": nil}))
	if store.Write(t.Context(), epoch, map[string][]byte{"b": nil, "not\x00text": []byte("x")}) == nil {
		t.Fatal("a key that is no text was written")
	}
	expectRecords(t, store, "a/", "map[a/2:new]")
	expectRecords(t, store, "", "map[a/2:new b:z]")
}

func TestOneOfSeveralThatStartTogetherLeads(t *testing.T) {
	url, epochs := newURL(t), make([]int64, 5)
	var starting sync.WaitGroup
	for i := range epochs {
		store := open(t, url)
		starting.Go(func() {
			var err error
			if epochs[i], err = store.Lead(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if text := fmt.Sprint(epochs); strings.Count(text, "0") != 4 {
		t.Fatalf("the epochs are %s", text)
	}
}

func TestALeaderThatHasBeenReplacedCannotWrite(t *testing.T) {
	url := newURL(t)
	old, successor := open(t, url), open(t, url)
	epoch := rig.Must(old.Lead(t.Context()))(t)
	rig.Check(t, old.Close())
	rig.Eventually(t, "the successor leads", func() bool { return rig.Must(successor.Lead(t.Context()))(t) > epoch })
	if err := old.Write(t.Context(), epoch, map[string][]byte{"late": []byte("x")}); !errors.Is(err, notify.ErrFenced) {
		t.Fatalf("the late write gave %v", err)
	}
	rig.Check(t, old.Write(t.Context(), notify.Unfenced, map[string][]byte{"desk/x": []byte("x")}))
	expectRecords(t, successor, "", "map[desk/x:x]")
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	store := open(t, newURL(t))
	rig.Check(t, store.Write(t.Context(), notify.Unfenced, map[string][]byte{"format": []byte("2")}))
	if _, err := notify.NewNotifier(notify.Options{Store: store}); !strings.Contains(fmt.Sprint(err), "a newer Thumper") {
		t.Fatalf("got %v", err)
	}
	expectRecords(t, store, "", "map[format:2]")
}

func TestNoErrorShowsThePassword(t *testing.T) {
	address := rig.SharedPostgres(t).Address
	for _, url := range []string{
		"postgres://thumper:hunter2@" + address + "/absent",
		"postgres://thumper:hunter2@" + rig.Loopback(rig.FreePort()) + "/db",
		"postgres://thumper:hunter2%zz@" + address + "/db",
		"postgres://thumper:hunter2@" + address + "/db?sslmode=sure",
		"password = 'hunter2 host=127.0.0.1",
	} {
		store, err := Open(t.Context(), model.Secret(url), nil)
		if err == nil {
			_, err = store.Load(t.Context(), "")
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
