package testserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Mongod is a real MongoDB for a program that is not a test. Tests use [Mongo].
type Mongod struct {
	// URI is the server's address, such as mongodb://127.0.0.1:40123.
	URI string

	dir    string
	args   []string
	client *mongo.Client
	daemon daemon
}

// StartMongod starts the mongod on PATH, with its data and log in dir and any
// further arguments. The caller must Close it.
func StartMongod(dir string, args ...string) (*Mongod, error) {
	if err := os.MkdirAll(filepath.Join(dir, "data"), 0o700); err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	m := &Mongod{
		URI: "mongodb://" + address.String(),
		dir: dir,
		args: slices.Concat([]string{
			"--dbpath", filepath.Join(dir, "data"), "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(address.Port),
			"--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", "--quiet",
			"--setParameter", "diagnosticDataCollectionEnabled=false",
		}, args),
	}
	m.client, err = mongo.Connect(options.Client().ApplyURI(m.URI).SetDirect(true))
	if err != nil {
		return nil, err
	}
	if err := m.Start(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Start starts a stopped server on the same port with the same data, and waits until it answers.
func (m *Mongod) Start() error {
	// The pings also use up the client's connections to the server that was killed.
	return m.daemon.start(exec.Command("mongod", m.args...), filepath.Join(m.dir, "mongod.log"), func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		result := m.client.Database("admin").RunCommand(ctx, bson.M{"ping": 1})
		return result.Err() == nil
	})
}

// Stop kills the server and waits until it is gone. What it has journaled is on disk.
func (m *Mongod) Stop() { m.daemon.stop(os.Kill) }

// Close stops the server for good, and disconnects its client.
func (m *Mongod) Close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // The client need not end its sessions on a server that is about to be killed.
	_ = m.client.Disconnect(ctx)
	m.Stop()
}

// Client returns the server's one client, which lasts over restarts.
func (m *Mongod) Client() *mongo.Client { return m.client }

// PID returns the process id, or 0 while the server is stopped.
func (m *Mongod) PID() int {
	if m.daemon.process == nil {
		return 0
	}
	return m.daemon.process.Pid
}

// MongoServer is a real MongoDB whose methods fail the test on any error.
type MongoServer struct {
	*Mongod
	t testing.TB
}

// Mongo starts mongod with no databases and any further arguments, and stops it when the test ends.
func Mongo(t testing.TB, args ...string) *MongoServer {
	t.Helper()
	Need(t, "mongod")
	m, err := StartMongod(t.TempDir(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return &MongoServer{Mongod: m, t: t}
}

// Start starts a stopped server on the same port with the same data, and waits until it answers.
func (s *MongoServer) Start() {
	s.t.Helper()
	if err := s.Mongod.Start(); err != nil {
		s.t.Fatal(err)
	}
}
