package store

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func checkPrivate(t *testing.T, dir string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
}

func TestABackupOfABusyStoreIsWholeAndPrivate(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 16 << 20
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good))
	copied := newRig(t)
	done := make(chan error, 1)
	go func() { done <- Backup(r.dir, copied.dir) }()
	for slot := 1; len(done) == 0; slot++ {
		r.add(reading(a, slot, sdk.Good))
		if slot%20 == 0 && slot < 200 {
			must(t, r.Readings.Rotate())
		}
	}
	must(t, <-done)

	checkPrivate(t, r.dir)
	checkPrivate(t, copied.dir)
	if err := Backup(r.dir, copied.dir); !os.IsExist(err) && !strings.Contains(fmt.Sprint(err), "exists") {
		t.Errorf("a second backup: %v", err)
	}
	n := len(copied.query(0, 1e6, ""))
	copied.start(1e6, a)
	copied.checkSlots(a, n+3, sdk.BadOutOfService)
	if n == 0 || len(copied.Losses()) > 0 || copied.folder.Catalog.StoreID() == r.folder.Catalog.StoreID() {
		t.Errorf("%d readings, with the losses %+v", n, copied.Losses())
	}
}
