// Command plaingo checks the rules of CONTRIBUTING.md that golangci-lint has no linter for.
// It takes Go files, prints what breaks a rule, and then exits 1.
package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
)

func main() {
	flag.Parse()
	files := token.NewFileSet()
	var parsed []*ast.File
	for _, path := range flag.Args() {
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(2)
		}
		parsed = append(parsed, file)
	}

	findings := check(files, parsed)
	for _, f := range findings {
		fmt.Printf("%s: %s\n", files.Position(f.pos), f.message)
	}
	if len(findings) > 0 {
		os.Exit(1)
	}
}

// finding is a place that breaks a rule.
type finding struct {
	pos     token.Pos
	message string
}

// check applies every rule to the files that people have written.
func check(files *token.FileSet, parsed []*ast.File) []finding {
	var written []*ast.File
	var findings []finding
	for _, file := range parsed {
		if ast.IsGenerated(file) {
			continue
		}
		written = append(written, file)
		findings = append(findings, checkStatements(file)...)
	}
	return append(findings, checkMethodCounts(files, written)...)
}
