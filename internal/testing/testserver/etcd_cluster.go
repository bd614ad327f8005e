package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/relay"
)

const etcdClusterSize = 3

// EtcdCluster is three real etcd nodes, which reach each other through relays.
type EtcdCluster struct {
	Nodes []*EtcdServer
	// relays has the way to each node's port for its peers.
	relays []*relay.Relay
}

// StartEtcdCluster starts three nodes with their data in dir and any further arguments. The caller must Close it.
func StartEtcdCluster(dir string, args ...string) (*EtcdCluster, error) {
	c := &EtcdCluster{}
	var peers []string
	for i := range etcdClusterSize {
		name := fmt.Sprint("node-", i+1)
		peerURL, err := c.addNode(filepath.Join(dir, name), name)
		if err != nil {
			c.Close()
			return nil, err
		}
		peers = append(peers, name+"="+peerURL)
	}
	for _, node := range c.Nodes {
		node.args = append(node.args, "--initial-cluster", strings.Join(peers, ","))
		node.args = append(node.args, args...)
	}

	if err := c.Start(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// EtcdNodes starts an empty cluster with any further arguments, and stops it when the test ends.
func EtcdNodes(t testing.TB, args ...string) *EtcdCluster {
	t.Helper()
	Need(t, "etcd")
	c, err := StartEtcdCluster(t.TempDir(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// addNode returns the URL at which the other nodes reach the new one.
func (c *EtcdCluster) addNode(dir, name string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	node, err := newEtcdServer(dir, "http")
	if err != nil {
		return "", err
	}
	address, err := freeAddress()
	if err != nil {
		return "", err
	}
	way, err := relay.Start(address.String(), node.peerAddress)
	if err != nil {
		return "", err
	}

	peerURL := "http://" + way.Address()
	node.args = append(node.args, "--name", name, "--initial-advertise-peer-urls", peerURL)
	c.Nodes = append(c.Nodes, node)
	c.relays = append(c.relays, way)
	return peerURL, nil
}

// Addresses returns where clients reach the nodes.
func (c *EtcdCluster) Addresses() []string {
	var addresses []string
	for _, node := range c.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// Start starts the nodes that are stopped, and waits until they have a leader.
func (c *EtcdCluster) Start() error {
	errs := make([]error, len(c.Nodes))
	var starting sync.WaitGroup
	for i, node := range c.Nodes {
		starting.Go(func() { errs[i] = node.Start() })
	}
	starting.Wait()
	return errors.Join(errs...)
}

// Stop kills all nodes.
func (c *EtcdCluster) Stop() {
	for _, node := range c.Nodes {
		node.Stop()
	}
}

// Wipe kills all nodes, deletes their data, and starts them as a new cluster on the same ports.
func (c *EtcdCluster) Wipe() error {
	c.Stop()
	for _, node := range c.Nodes {
		if err := os.RemoveAll(node.dataDir()); err != nil {
			return err
		}
	}
	return c.Start()
}

// Leader returns the index of a node that takes itself for the leader, or -1.
func (c *EtcdCluster) Leader() int {
	for i, node := range c.Nodes {
		metrics, err := node.Metrics()
		if err == nil && metrics["etcd_server_is_leader"] == 1 {
			return i
		}
	}
	return -1
}

// Isolate cuts a node off from the others. It loses its quorum, but clients still reach it.
func (c *EtcdCluster) Isolate(node int) {
	for other := range c.Nodes {
		if other != node {
			c.relays[other].Cut(c.Nodes[node].dir, relay.Silent)
			c.relays[node].Cut(c.Nodes[other].dir, relay.Silent)
		}
	}
}

// Heal lets all nodes reach each other again.
func (c *EtcdCluster) Heal() {
	for _, way := range c.relays {
		for _, node := range c.Nodes {
			way.Heal(node.dir)
		}
	}
}

// Close kills the nodes and closes the relays.
func (c *EtcdCluster) Close() {
	c.Stop()
	for _, way := range c.relays {
		way.Close()
	}
}
