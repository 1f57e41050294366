package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a temporary PostgreSQL server that trusts every connection.
type Postgres struct {
	*Process
	// Address is its host and port.
	Address   string
	databases atomic.Int64
}

// SharedPostgres returns the test binary's one server. Main stops it.
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	return Must(StartPostgres())(t)
}

// StartPostgres is SharedPostgres outside a test. Cleanup stops it.
var StartPostgres = sync.OnceValues(func() (*Postgres, error) {
	program, err := Program("postgres")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "thumper-postgres-")
	if err != nil {
		return nil, err
	}
	p, port := &Postgres{}, FreePort()
	atExit(func() {
		if p.Process != nil {
			p.Signal(syscall.SIGINT) // unlike SIGKILL, this frees its shared memory
			<-p.Done()
		}
		_ = os.RemoveAll(dir)
	})
	account, err := unprivileged(dir)
	if err != nil {
		return nil, err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(program), name), append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	initdb := command("initdb", "--username=thumper", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	p.Address = Loopback(port)
	server := command("postgres", "-F", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "", "-c", "shared_buffers=16MB")
	if p.Process, err = Start(server); err != nil {
		return nil, err
	}
	return p, p.Await(context.Background(), func() error { return p.Exec("postgres", "SELECT") })
})

// unprivileged gives dir to "nobody" if we are root, because PostgreSQL refuses to run as root.
func unprivileged(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // they are numbers on Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

// NewDatabase creates an empty database, and returns its name.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test%d", p.databases.Add(1))
	Check(t, p.Exec("postgres", "CREATE DATABASE "+name))
	return name
}

// PostgresURL is the connection string for a database at an address: the server's, or a Proxy's.
func PostgresURL(address, database string) string {
	return "postgres://thumper@" + address + "/" + database + "?sslmode=disable"
}

// Exec runs a statement in a database.
func (p *Postgres) Exec(database, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, PostgresURL(p.Address, database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
