package testserver

import (
	"os"
	"path/filepath"
	"strconv"
)

// Snapshot copies what the nodes have into an empty folder. They are killed for that, and started again.
func (c *EtcdCluster) Snapshot(dir string) error {
	c.Stop()
	for i, node := range c.Nodes {
		if err := os.CopyFS(filepath.Join(dir, strconv.Itoa(i)), os.DirFS(node.dataDir())); err != nil {
			return err
		}
	}
	return c.Start()
}

// Restore kills the nodes, and starts them with what [EtcdCluster.Snapshot] has put in a folder, which it uses up.
func (c *EtcdCluster) Restore(dir string) error {
	c.Stop()
	for i, node := range c.Nodes {
		if err := os.RemoveAll(node.dataDir()); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, strconv.Itoa(i)), node.dataDir()); err != nil {
			return err
		}
	}
	return c.Start()
}
