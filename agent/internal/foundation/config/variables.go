package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// variablePattern matches an escaped "${", a file, a variable, or a "${" that is none of them.
var variablePattern = regexp.MustCompile(`\$\$\{|\$\{file:[^}$]+\}|\$\{([A-Za-z_]\w*)(:-(?:[^}$]|\$+[^}{$])*\$*)?\}|\$\{`)

// expand replaces ${VAR}, ${VAR:-default} and ${file:PATH}, and turns $${ into ${.
// What a variable or a file holds is not expanded again.
func (f folder) expand(text string) (string, error) {
	expanded, _, err := f.expandWithFiles(text)
	return expanded, err
}

// expandWithFiles also returns the text of each file that it has read.
func (f folder) expandWithFiles(text string) (expanded string, fromFiles []string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil, nil
	}
	e := expansion{folder: f}
	expanded = variablePattern.ReplaceAllStringFunc(text, e.replace)
	if len(e.failures) > 0 {
		return "", nil, errors.New(strings.Join(e.failures, "; "))
	}
	return expanded, e.fromFiles, nil
}

// expansion collects what is found while one text is expanded.
type expansion struct {
	folder    folder
	fromFiles []string
	failures  []string
}

func (e *expansion) replace(match string) string {
	switch match {
	case "$${":
		return "${"
	case "${":
		e.failures = append(e.failures, "a variable is written ${NAME}, ${NAME:-default} or ${file:PATH}, and a plain ${ is written $${")
		return ""
	}
	inner := match[len("${") : len(match)-len("}")]
	if path, ok := strings.CutPrefix(inner, "file:"); ok {
		return e.readFile(e.folder.resolve(path))
	}
	return e.readVariable(inner)
}

func (e *expansion) readFile(path string) string {
	content, err := readText(path)
	if err != nil {
		e.failures = append(e.failures, fmt.Sprintf("cannot read %s: %s", e.folder.displayPath(path), withoutPath(err)))
		return ""
	}
	text := strings.TrimRight(string(content), "\r\n")
	e.fromFiles = append(e.fromFiles, text)
	return text
}

// readVariable takes NAME or NAME:-default.
func (e *expansion) readVariable(inner string) string {
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	value, isSet := os.LookupEnv(name)
	if value == "" && hasFallback {
		return fallback
	}
	if !isSet {
		e.failures = append(e.failures, fmt.Sprintf("the variable %s is not set", name))
	}
	return value
}
