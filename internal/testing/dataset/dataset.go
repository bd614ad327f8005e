// Package dataset finds the public data that a few tests read, and that is not in the repository.
package dataset

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns where a file or folder of the data is, and skips the test if there is no data.
func Path(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("ROLLCALL_DATA_SETS")
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("this reads %s from the folder that ROLLCALL_DATA_SETS names", name)
	}
	return filepath.Join(folder, name)
}

// Text returns a file of the data.
func Text(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
