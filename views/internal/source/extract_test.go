package source

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const moduleRoot = "../../.."

// checkout reads the module's files, and parses each directory once.
type checkout struct {
	positions *token.FileSet
	parsed    map[string][]goFile
}

type goFile struct {
	*ast.File
	path, text string
}

func newCheckout() *checkout { return &checkout{token.NewFileSet(), map[string][]goFile{}} }

func (c *checkout) goFiles(t *testing.T, dir string) []goFile {
	if files, found := c.parsed[dir]; found {
		return files
	}
	names, err := filepath.Glob(filepath.Join(moduleRoot, dir, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(c.positions, name, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		c.parsed[dir] = append(c.parsed[dir], goFile{file, path.Join(dir, filepath.Base(name)), string(text)})
	}
	return c.parsed[dir]
}

// cut returns the code that ref names, and the file that holds it.
func (c *checkout) cut(t *testing.T, ref Ref) (file, code string, found bool) {
	if path.Ext(ref.Symbol) == ".lua" {
		file = path.Join(ref.Dir, ref.Symbol)
		text, err := os.ReadFile(filepath.Join(moduleRoot, file))
		return file, strings.TrimSpace(string(text)), err == nil
	}
	for _, f := range c.goFiles(t, ref.Dir) {
		if s, found := symbols(f.File)[ref.Symbol]; found {
			from, to := c.positions.Position(s.from), c.positions.Position(s.to)
			indent := strings.Repeat("\t", from.Column-1) // of a member of a group or a map
			return f.path, strings.ReplaceAll(f.text[from.Offset:to.Offset], "\n"+indent, "\n"), true
		}
	}
	return "", "", false
}

type span struct{ from, to token.Pos }

func spanOf(doc *ast.CommentGroup, node ast.Node) span {
	if doc != nil {
		return span{doc.Pos(), node.End()}
	}
	return span{node.Pos(), node.End()}
}

// symbols finds everything in a file that a Ref can name.
func symbols(file *ast.File) map[string]span {
	found := map[string]span{}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			name := decl.Name.Name
			if decl.Recv != nil {
				name = nameOf(decl.Recv.List[0].Type) + "." + name
			}
			found[name] = spanOf(decl.Doc, decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				addSpec(found, decl, spec)
			}
		}
	}
	return found
}

func addSpec(found map[string]span, decl *ast.GenDecl, spec ast.Spec) {
	add := func(name *ast.Ident, doc *ast.CommentGroup) {
		if decl.Lparen.IsValid() {
			found[name.Name] = spanOf(doc, spec)
		} else {
			found[name.Name] = spanOf(decl.Doc, decl)
		}
	}
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		add(spec.Name, spec.Doc)
	case *ast.ValueSpec:
		add(spec.Names[0], spec.Doc)
		if len(spec.Values) == 0 {
			return
		}
		if literal, ok := spec.Values[0].(*ast.CompositeLit); ok {
			for _, element := range literal.Elts {
				if entry, ok := element.(*ast.KeyValueExpr); ok {
					found[fmt.Sprintf("%s[%s]", spec.Names[0], nameOf(entry.Key))] = spanOf(nil, entry)
				}
			}
		}
	}
}

// nameOf drops a star, a package and type parameters.
func nameOf(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	case *ast.StarExpr:
		return nameOf(expr.X)
	case *ast.IndexExpr:
		return nameOf(expr.X)
	case *ast.IndexListExpr:
		return nameOf(expr.X)
	}
	return ""
}
