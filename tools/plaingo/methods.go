package main

import (
	"fmt"
	"go/ast"
	"go/token"
	"path/filepath"
)

// maxMethods is as many as a reader can survey. Unexported methods count too.
const maxMethods = 25

// checkMethodCounts finds the types that have more than maxMethods methods.
func checkMethodCounts(files *token.FileSet, parsed []*ast.File) []finding {
	type typeName struct{ dir, pkg, name string }
	methods := map[typeName][]*ast.FuncDecl{}
	var tooLarge []typeName
	for _, file := range parsed {
		dir := filepath.Dir(files.Position(file.Pos()).Filename)
		for _, decl := range file.Decls {
			method, ok := decl.(*ast.FuncDecl)
			if !ok || method.Recv == nil {
				continue
			}
			owner := typeName{dir, file.Name.Name, receiverType(method)}
			methods[owner] = append(methods[owner], method)
			if len(methods[owner]) == maxMethods+1 {
				tooLarge = append(tooLarge, owner)
			}
		}
	}

	var findings []finding
	for _, owner := range tooLarge {
		message := fmt.Sprintf("%s has %d methods; split it by job into types of at most %d",
			owner.name, len(methods[owner]), maxMethods)
		findings = append(findings, finding{methods[owner][0].Pos(), message})
	}
	return findings
}

// receiverType returns the name of a method's type, without a star or type parameters.
func receiverType(method *ast.FuncDecl) string {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if ident, ok := node.(*ast.Ident); ok {
			return ident.Name
		}
	}
	return ""
}
