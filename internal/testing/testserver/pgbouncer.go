package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// All clients share one server connection, so each sees any state that the others left on it.
const pgBouncerSettings = `[databases]
postgres = host=%s port=%s user=postgres

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
`

// PgBouncer starts a real PgBouncer in transaction mode in front of a server, and stops it
// when the test ends. It returns the URL that takes the place of the server's.
func PgBouncer(t testing.TB, server *PostgresServer) (url string) {
	t.Helper()
	program := "/usr/sbin/pgbouncer" // where Debian keeps it, which is not on every user's PATH
	if _, err := os.Stat(program); err != nil {
		program = Need(t, "pgbouncer")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("PgBouncer: %v", err)
		}
	}
	dir, err := os.MkdirTemp("", "pgbouncer") //nolint:usetesting // another user cannot reach into t.TempDir
	must(err)
	var process daemon
	t.Cleanup(func() {
		process.stop(os.Kill)
		must(os.RemoveAll(dir))
	})

	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	serverHost, serverPort, _ := net.SplitHostPort(server.Address)
	settings := fmt.Sprintf(pgBouncerSettings, serverHost, serverPort, host, port)
	must(os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o644))

	url = "postgres://postgres@" + address + "/postgres"
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir = dir
	must(dropRoot(cmd))
	must(process.start(cmd, filepath.Join(dir, "log"), func() bool { return pingPostgres(url) == nil }))
	return url
}

func pingPostgres(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
