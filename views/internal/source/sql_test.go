package source

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"strconv"
	"strings"
	"testing"
)

// statement writes out an SQL constant with every check that it can carry, as
// PostgreSQL gets it. TestEachStatementIsShownAsItIsSent compares the result with real traffic.
func (c *checkout) statement(t *testing.T, ref Ref) string {
	pkg := declarations{t: t, values: map[string]ast.Expr{}, functions: map[string]*ast.FuncDecl{}}
	var calls []*ast.CallExpr
	for _, file := range c.goFiles(t, ref.Dir) {
		if strings.HasSuffix(file.path, "_test.go") {
			continue
		}
		for node := range ast.Preorder(file.File) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				if len(node.Values) > 0 {
					pkg.values[node.Names[0].Name] = node.Values[0]
				}
			case *ast.FuncDecl:
				pkg.functions[node.Name.Name] = node
			case *ast.CallExpr:
				if nameOf(node.Fun) == "addChecked" {
					calls = append(calls, node)
				}
			}
		}
	}
	var conditions, raises []string
	for _, call := range calls {
		if conditions != nil || !pkg.mayBe(call.Args[0], ref.Symbol) {
			continue
		}
		for _, check := range call.Args[2:] {
			reason, holds := pkg.rule(nameOf(check))
			conditions = append(conditions, holds)
			raises = append(raises, fmt.Sprintf("jobsafety.require('%s', %s)", reason, holds))
		}
	}
	all := func(terms []string) string { return cmp.Or(strings.Join(terms, "\n     AND "), "{unknown}") }
	return strings.NewReplacer("{filter}", all(conditions), "{raise}", all(raises)).Replace(pkg.text(ast.NewIdent(ref.Symbol)))
}

// declarations is a package's values and functions by name.
type declarations struct {
	t         *testing.T
	values    map[string]ast.Expr
	functions map[string]*ast.FuncDecl
}

// text evaluates a constant string expression.
func (d declarations) text(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(expr.Value); err == nil {
			return text
		}
	case *ast.Ident:
		return d.text(d.values[expr.Name])
	case *ast.BinaryExpr:
		if expr.Op == token.ADD {
			return d.text(expr.X) + d.text(expr.Y)
		}
	case *ast.CallExpr: // a conversion
		return d.text(expr.Args[0])
	}
	d.t.Fatalf("a statement in catalog.go is not made of string constants: %#v", expr)
	return ""
}

// mayBe reports whether expr is the named constant, or a call of a function that mentions it.
func (d declarations) mayBe(expr ast.Expr, name string) bool {
	var within ast.Node = expr
	if call, ok := expr.(*ast.CallExpr); ok && d.functions[nameOf(call.Fun)] != nil {
		within = d.functions[nameOf(call.Fun)]
	}
	for node := range ast.Preorder(within) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == name {
			return true
		}
	}
	return false
}

// rule reads an entry of the map rules, whose first field is the reason and whose third is the condition.
func (d declarations) rule(check string) (reason, holds string) {
	for node := range ast.Preorder(d.values["rules"]) {
		if entry, ok := node.(*ast.KeyValueExpr); ok && nameOf(entry.Key) == check {
			if fields, ok := entry.Value.(*ast.CompositeLit); ok {
				return screamingSnake(nameOf(fields.Elts[0])), d.text(fields.Elts[2])
			}
		}
	}
	d.t.Fatalf("rules has no %s", check)
	return "", ""
}

// screamingSnake turns StaleFence into STALE_FENCE.
func screamingSnake(name string) string {
	var text strings.Builder
	for i, c := range name {
		if i > 0 && c >= 'A' && c <= 'Z' {
			text.WriteByte('_')
		}
		text.WriteRune(c)
	}
	return strings.ToUpper(text.String())
}

// highlightSQL puts the constant's Go comment above the statement.
func highlightSQL(declaration, sql string) string {
	var html strings.Builder
	for line := range strings.Lines(declaration) {
		comment, ok := strings.CutPrefix(line, "//")
		if !ok {
			break
		}
		fmt.Fprintf(&html, "<span class=c>--%s</span>\n", escaper.Replace(strings.TrimRight(comment, "\n")))
	}
	return html.String() + "<span class=s>" + sqlKeywords.ReplaceAllString(escaper.Replace(strings.TrimSpace(sql)), "<b>$0</b>") + "</span>"
}
