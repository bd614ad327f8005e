package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// reference matches an escaped "${", a file, a variable, or a "${" that is none of them.
var reference = regexp.MustCompile(`\$\$\{|\$\{file:[^}$]+\}|\$\{([A-Za-z_]\w*)(:-(?:[^}$]|\$+[^}{$])*\$*)?\}|\$\{`)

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
	var problems []string
	text = reference.ReplaceAllStringFunc(text, func(found string) string {
		switch found {
		case "$${":
			return "${"
		case "${":
			problems = append(problems, "a variable is written ${NAME}, ${NAME:-default} or ${file:PATH}, and a plain ${ is written $${")
			return ""
		}
		if path, ok := strings.CutPrefix(found[2:len(found)-1], "file:"); ok {
			content, err := readText(f.resolve(path))
			if err != nil {
				problems = append(problems, fmt.Sprintf("cannot read %s: %s", f.show(f.resolve(path)), cause(err)))
			}
			trimmed := strings.TrimRight(string(content), "\r\n")
			fromFiles = append(fromFiles, trimmed)
			return trimmed
		}
		name, fallback, hasFallback := strings.Cut(found[2:len(found)-1], ":-")
		value, set := os.LookupEnv(name)
		switch {
		case value == "" && hasFallback:
			return fallback
		case !set:
			problems = append(problems, fmt.Sprintf("the variable %s is not set", name))
		}
		return value
	})
	if len(problems) > 0 {
		return "", nil, errors.New(strings.Join(problems, "; "))
	}
	return text, fromFiles, nil
}
