package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// PostgresServer is a real PostgreSQL whose methods fail the test on any error.
type PostgresServer struct {
	// URL reaches the database "postgres" as its administrator, who needs no
	// password. Every other user needs one.
	URL string
	// Address is the server's host and port.
	Address string

	t        testing.TB
	bin, dir string
	args     []string
	daemon   daemon
}

const postgresAccess = `host all postgres 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
`

// Postgres starts a new PostgreSQL with any further arguments, such as
// "-c", "work_mem=1MB", and stops it when the test ends.
func Postgres(t testing.TB, args ...string) *PostgresServer {
	t.Helper()
	s := &PostgresServer{t: t, bin: postgresPrograms(t), Address: FreeAddress(t), args: args}
	s.URL = "postgres://postgres@" + s.Address + "/postgres"
	var err error
	s.dir, err = os.MkdirTemp("", "postgres") //nolint:usetesting // another user cannot reach into t.TempDir
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		s.must(os.RemoveAll(s.dir))
	})

	initdb := s.command("initdb", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(postgresAccess), 0o600))
	s.Start()
	return s
}

// postgresPrograms also looks where Debian keeps them, which is not on PATH.
func postgresPrograms(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return filepath.Dir(Need(t, "initdb"))
}

func (s *PostgresServer) command(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	s.must(dropRoot(cmd))
	return cmd
}

// Start starts a stopped server on the same port with the same data, and waits until it answers.
func (s *PostgresServer) Start() {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Address)
	// A test kills the server and never the machine, so the kernel's cache is as good as the disk.
	args := append([]string{"-h", host, "-p", port, "-k", "", "-c", "fsync=off", "-c", "shared_buffers=32MB"}, s.args...)
	s.must(s.daemon.start(s.command("postgres", args...), filepath.Join(s.dir, "log"), func() bool {
		_, err := s.query("SELECT 1")
		return err == nil
	}))
}

// Stop ends the server as a crash does, with no checkpoint, and waits until it is gone.
func (s *PostgresServer) Stop() {
	s.daemon.stop(syscall.SIGQUIT) // SIGKILL would leave its children running.
}

// Query runs one statement as the administrator and returns its rows, as
// pgx's Go values by column. Nulls are left out, and times are in UTC.
func (s *PostgresServer) Query(statement string, args ...any) []map[string]any {
	s.t.Helper()
	rows, err := s.query(statement, args...)
	s.must(err)
	for _, row := range rows {
		for column, v := range row {
			switch v := v.(type) {
			case nil:
				delete(row, column)
			case time.Time:
				row[column] = v.UTC()
			}
		}
	}
	return rows
}

// Has reports whether a table, such as "rollcall.readings", exists yet.
func (s *PostgresServer) Has(table string) bool {
	s.t.Helper()
	return len(s.Query("SELECT 1 WHERE to_regclass($1) IS NOT NULL", table)) > 0
}

func (s *PostgresServer) query(statement string, args ...any) ([]map[string]any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, statement, args...) // the rows carry the error
	found, err := pgx.CollectRows(rows, pgx.RowToMap)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", statement, err)
	}
	return found, nil
}

func (s *PostgresServer) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("PostgreSQL: %v", err)
	}
}
