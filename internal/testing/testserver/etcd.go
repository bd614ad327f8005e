package testserver

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// EtcdServer is a real etcd: a cluster of one, or a node of an [EtcdCluster].
type EtcdServer struct {
	// Address is where clients reach it, as host:port.
	Address string

	dir         string
	peerAddress string
	metrics     string
	args        []string
	daemon      daemon
}

// newEtcdServer chooses a server's ports. scheme is that of the port for clients.
func newEtcdServer(dir, scheme string) (*EtcdServer, error) {
	var addresses [3]string
	for i := range addresses {
		address, err := freeAddress()
		if err != nil {
			return nil, err
		}
		addresses[i] = address.String()
	}

	s := &EtcdServer{Address: addresses[0], dir: dir, peerAddress: addresses[1], metrics: "http://" + addresses[2]}
	client := scheme + "://" + s.Address
	s.args = []string{
		"--data-dir", s.dataDir(),
		"--listen-client-urls", client,
		"--advertise-client-urls", client,
		"--listen-peer-urls", "http://" + s.peerAddress,
		"--listen-metrics-urls", s.metrics,
	}
	return s, nil
}

func (s *EtcdServer) dataDir() string { return filepath.Join(s.dir, "etcd") }

// StartEtcd starts the etcd on PATH, with its data and log in dir and any further
// arguments. With --cert-file among them it takes only TLS. The caller must Stop it.
func StartEtcd(dir string, args ...string) (*EtcdServer, error) {
	scheme := "http"
	if slices.Contains(args, "--cert-file") {
		scheme = "https"
	}
	s, err := newEtcdServer(dir, scheme)
	if err != nil {
		return nil, err
	}

	peer := "http://" + s.peerAddress
	s.args = append(s.args, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	s.args = append(s.args, args...)
	return s, s.Start()
}

// Etcd starts an empty etcd with any further arguments, and stops it when the test ends.
func Etcd(t testing.TB, args ...string) *EtcdServer {
	t.Helper()
	Need(t, "etcd")
	s, err := StartEtcd(t.TempDir(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// Start starts a stopped server on the same port with the same data, and waits until it has a leader.
func (s *EtcdServer) Start() error {
	cmd := exec.Command("etcd", s.args...)
	// A relay knows a node by its working folder.
	cmd.Dir = s.dir
	return s.daemon.start(cmd, filepath.Join(s.dir, "etcd.log"), s.HasLeader)
}

// HasLeader reports whether the server answers, and is part of a quorum.
func (s *EtcdServer) HasLeader() bool {
	metrics, err := s.Metrics()
	return err == nil && metrics["etcd_server_has_leader"] == 1
}

// Process returns the running server's process, to send it signals.
func (s *EtcdServer) Process() *os.Process { return s.daemon.process }

// Stop kills the server and waits until it is gone.
func (s *EtcdServer) Stop() { s.daemon.stop(os.Kill) }

// Metrics returns the server's own counts, each summed over its labels.
func (s *EtcdServer) Metrics() (map[string]float64, error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(s.metrics + "/metrics")
	if err != nil {
		return nil, fmt.Errorf("reading etcd's metrics: %w", err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("reading etcd's metrics: %w", err)
	}

	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] == "#" {
			continue
		}
		name, _, _ := strings.Cut(fields[0], "{")
		value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // What is not a number counts as 0.
		metrics[name] += value
	}
	return metrics, nil
}
