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
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	if err := os.Chown(home, uid, -1); err != nil {
		t.Fatal(err)
	}

	tests := []struct {
		dir, userName string
		refused       bool
	}{
		{home, "nobody", true},
		{filepath.Join(home, "not/yet/made"), "nobody", true},
		{filepath.Join(other, "data"), "nobody", false},
		{home, "no-such-user", false},
		{other, "root", false},
	}
	for _, test := range tests {
		err := checkMayWrite(test.dir, test.userName)
		refused := err != nil
		if refused != test.refused {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}
