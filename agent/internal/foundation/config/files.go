package config

import (
	"cmp"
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
	typed, absolute string
}

func (f folder) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(f.absolute, path)
}

// show spells an absolute path as the user would type it.
func (f folder) show(path string) string {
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
	files, f := []string{path}, folder{typed: filepath.Dir(path)}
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
		// Editors keep their locks and drafts in hidden files.
		if name := e.Name(); !e.IsDir() && !strings.HasPrefix(name, ".") && strings.EqualFold(filepath.Ext(name), ".toml") {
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
	return Mistakes{{File: file, Message: "cannot read the pipeline: " + cause(err)}}
}

// cause leaves out the path, which a mistake already names.
func cause(err error) string {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err.Error()
	}
	return err.Error()
}

// checksum tells one content of a file from another. It is "" for what is no file.
func (l *loader) checksum(path string) string {
	if _, known := l.checksums[path]; !known {
		l.checksums[path], _ = Checksum(path) // the plugin says what is wrong with the file
	}
	return l.checksums[path]
}

// Checksum returns the SHA-256 of a regular file, in hex.
func Checksum(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", cmp.Or(err, fmt.Errorf("%s is not a file", path))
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
