package main

import (
	"go/ast"
	"go/token"
	"go/types"
)

const (
	headerDoesMore  = "the header does more than declare what it tests; move the statement out"
	manyAssignments = "assign one value at a time"
	mapAsIf         = "a map of booleans stands for an if; write the if"
)

// checkStatements finds the statements that do several things at once.
func checkStatements(file *ast.File) []finding {
	var findings []finding
	report := func(node ast.Node, message string) {
		findings = append(findings, finding{node.Pos(), message})
	}
	// A loop has room for only one statement before it and one after each pass.
	inLoopHeader := map[ast.Stmt]bool{}

	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.IfStmt:
			if node.Init != nil && !setsWhatIsTested(node.Init, node.Cond) {
				report(node, headerDoesMore)
			}
		case *ast.SwitchStmt:
			if node.Init != nil && !setsWhatIsTested(node.Init, node) {
				report(node, headerDoesMore)
			}
		case *ast.ForStmt:
			inLoopHeader[node.Init] = true
			inLoopHeader[node.Post] = true
		case *ast.AssignStmt:
			isLoopPair := inLoopHeader[node] && len(node.Rhs) == 2
			if len(node.Rhs) > 1 && !isSwap(node) && !isLoopPair {
				report(node, manyAssignments)
			}
		case *ast.IndexExpr:
			if isBoolMapLiteral(node.X) {
				report(node, mapAsIf)
			}
		}
		return true
	})
	return findings
}

// setsWhatIsTested reports whether a header's statement declares something that
// its test uses, or is the usual `err = f()`.
func setsWhatIsTested(statement ast.Stmt, test ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	tested := false
	for _, target := range assignment.Lhs {
		name, ok := target.(*ast.Ident)
		if !ok {
			return false
		}
		if assignment.Tok != token.DEFINE && name.Name != "err" && name.Name != "_" {
			return false
		}
		if usesAfter(test, name.Name, statement.End()) {
			tested = true
		}
	}
	return tested
}

// usesAfter reports whether a name occurs in a node, past a position.
func usesAfter(node ast.Node, name string, pos token.Pos) bool {
	for inner := range ast.Preorder(node) {
		if ident, ok := inner.(*ast.Ident); ok && ident.Name == name && ident.Pos() >= pos {
			return true
		}
	}
	return false
}

// isSwap reports whether an assignment is `a, b = b, a`.
func isSwap(assignment *ast.AssignStmt) bool {
	if len(assignment.Rhs) != 2 {
		return false
	}
	return types.ExprString(assignment.Lhs[0]) == types.ExprString(assignment.Rhs[1]) &&
		types.ExprString(assignment.Lhs[1]) == types.ExprString(assignment.Rhs[0])
}

func isBoolMapLiteral(expr ast.Expr) bool {
	literal, ok := expr.(*ast.CompositeLit)
	if !ok {
		return false
	}
	mapType, ok := literal.Type.(*ast.MapType)
	return ok && types.ExprString(mapType.Key) == "bool"
}
