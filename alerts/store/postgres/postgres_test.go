package postgres

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/store"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func open(t *testing.T, url string) store.Shared {
	st := rig.Must(Open(model.Secret(url)))(t)
	t.Cleanup(func() { st.Close() })
	return st
}

func newURL(t *testing.T) string {
	server := rig.SharedPostgres(t)
	return rig.PostgresURL(server.Address, server.NewDatabase(t))
}

func expectRecords(t *testing.T, st store.Store, prefix, want string) {
	t.Helper()
	if got := fmt.Sprintf("%s", rig.Must(st.Load(t.Context(), prefix))(t)); got != want {
		t.Fatalf("the records under %q are %s, want %s", prefix, got, want)
	}
}

func TestABatchIsWrittenWholeOrNotAtAll(t *testing.T) {
	st := open(t, newURL(t))
	epoch := rig.Must(st.Lead(t.Context()))(t)
	rig.Check(t, st.Write(t.Context(), epoch, store.Records{"a/1": []byte("x"), "a/2": []byte("y"), "b": []byte("z")}))
	rig.Check(t, st.Write(t.Context(), epoch, store.Records{"a/1": nil, "a/2": []byte("new"), "absent": nil}))
	if st.Write(t.Context(), epoch, store.Records{"b": nil, "not\x00text": []byte("x")}) == nil {
		t.Fatal("a key that is not text was written")
	}
	expectRecords(t, st, "a/", "map[a/2:new]")
	expectRecords(t, st, "", "map[a/2:new b:z]")
}

func TestOneOfSeveralThatStartTogetherLeads(t *testing.T) {
	url, epochs := newURL(t), make([]int64, 5)
	var starting sync.WaitGroup
	for i := range epochs {
		st := open(t, url)
		starting.Go(func() {
			var err error
			if epochs[i], err = st.Lead(t.Context()); err != nil {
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
	err := old.Write(t.Context(), epoch, store.Records{"late": []byte("x")})
	if !errors.Is(err, store.ErrFenced) {
		t.Fatalf("the late write gave %v", err)
	}
	rig.Check(t, old.Write(t.Context(), store.Unfenced, store.Records{"desk/x": []byte("x")}))
	expectRecords(t, successor, "", "map[desk/x:x]")
}

func TestALeaderThatResignsReleasesTheLockAtOnce(t *testing.T) {
	url := newURL(t)
	first, second := open(t, url), open(t, url)
	lead := func(st store.Shared) int64 { return rig.Must(st.Lead(t.Context()))(t) }
	rig.Want(t, "the epochs", fmt.Sprint(lead(first), lead(first), lead(second)), "1 1 0")
	rig.Check(t, second.Resign(t.Context()))
	rig.Want(t, "after the follower has resigned", fmt.Sprint(lead(second), lead(first)), "0 1")
	rig.Check(t, first.Resign(t.Context()))
	rig.Want(t, "after the leader has resigned", fmt.Sprint(lead(second), lead(first)), "2 0")
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	url := newURL(t)
	st := open(t, url)
	newer := fmt.Sprint(store.Format + 1)
	rig.Check(t, st.Write(t.Context(), store.Unfenced, store.Records{"format": []byte(newer)}))
	_, err := notify.NewNotifier(notify.Options{Store: st})
	if !strings.Contains(fmt.Sprint(err), "a newer Thumper") {
		t.Fatalf("got %v", err)
	}
	expectRecords(t, st, "", "map[format:"+newer+"]")
	if rig.Must(open(t, url).Lead(t.Context()))(t) == 0 {
		t.Fatal("the replica that cannot read the ledger has kept the lock")
	}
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
		st, err := Open(model.Secret(url))
		if err == nil {
			_, err = st.Load(t.Context(), "")
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
