package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes holds some 200,000 devices.
const maxFileBytes = 16 << 20

// folder is what a pipeline's paths are relative to.
type folder struct {
	typed    string // as the user gave it
	absolute string
}

func (f folder) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(f.absolute, path)
}

// displayPath spells an absolute path as the user would type it.
func (f folder) displayPath(path string) string {
	if relative, err := filepath.Rel(f.absolute, path); err == nil && filepath.IsLocal(relative) {
		return filepath.Join(f.typed, relative)
	}
	return path
}

// listFiles returns the pipeline's files in the order of their names.
func listFiles(path string) ([]string, folder, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, folder{}, err
	}

	files := []string{path}
	f := folder{typed: filepath.Dir(path)}
	if info.IsDir() {
		f.typed = path
		files, err = tomlFiles(path)
		if err != nil {
			return nil, folder{}, err
		}
	}
	f.absolute, err = filepath.Abs(f.typed)
	return files, f, err
}

func tomlFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, e := range entries {
		name := e.Name()
		isHidden := strings.HasPrefix(name, ".") // Editors keep their locks and drafts in hidden files.
		if !e.IsDir() && !isHidden && strings.EqualFold(filepath.Ext(name), ".toml") {
			files = append(files, filepath.Join(dir, name))
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the folder holds no .toml file")
	}
	return files, nil
}

func readTOML(file string) (*node, Mistakes) {
	text, err := readText(file)
	if err != nil {
		return nil, unreadable(file, err)
	}
	return parseTOML(file, text)
}

// readText returns a file's text as UTF-8. A byte-order mark, which it drops, may say that the file is UTF-16.
func readText(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func unreadable(file string, err error) Mistakes {
	return Mistakes{{File: file, Message: "cannot read the pipeline: " + withoutPath(err)}}
}

// withoutPath returns an error's text without the path, which a mistake already names.
func withoutPath(err error) string {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err.Error()
	}
	return err.Error()
}

// Checksum returns the SHA-256 of a regular file, in hex.
func Checksum(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", path)
	}

	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}
