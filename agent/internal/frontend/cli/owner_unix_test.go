//go:build unix

package cli

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"
)

func TestRootIsKeptOutOfTheServicesFolder(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("it needs root, and the user nobody")
	}
	home := t.TempDir()
	other := t.TempDir()
	uid, _ := strconv.Atoi(nobody.Uid)
	if err := os.Chown(home, uid, -1); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir, service string
		refused      bool
	}{
		{home, "nobody", true},
		{filepath.Join(home, "not/yet/made"), "nobody", true},
		{filepath.Join(other, "data"), "nobody", false},
		{home, "no-such-user", false},
		{other, "root", false},
	} {
		if err := mayWrite(c.dir, c.service); (err != nil) != c.refused {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
