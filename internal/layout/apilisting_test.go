package layout

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// exportedAPI returns a sorted line for each thing that the importable packages export, under any build tags.
// It reads syntax alone, since checking types would first compile every dependency.
func exportedAPI(t *testing.T, tree fs.FS) (lines []string) {
	packages := importablePackages(t, tree)
	for _, p := range packages {
		l := lister{t: t, all: packages, Package: p}
		l.listPackage()
		lines = append(lines, l.lines...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func importablePackages(t *testing.T, tree fs.FS) (packages []*doc.Package) {
	positions, folders := token.NewFileSet(), map[string][]*ast.File{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (base[0] == '.' || base == "internal" || base == "testdata" || name == "bench"):
			return fs.SkipDir
		case !strings.HasSuffix(base, ".go") || strings.HasSuffix(base, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, source, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" {
			folders[path.Dir(name)] = append(folders[path.Dir(name)], file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for folder, files := range folders {
		p, err := doc.NewFromFiles(positions, files, folder, doc.AllDecls)
		if err != nil {
			t.Fatal(err)
		}
		for _, named := range p.Types { // go/doc files these under the type that they have or return
			p.Consts, p.Vars, p.Funcs = append(p.Consts, named.Consts...), append(p.Vars, named.Vars...), append(p.Funcs, named.Funcs...)
		}
		packages = append(packages, p)
	}
	return packages
}

// lister writes the lines of one package.
type lister struct {
	*doc.Package
	t     *testing.T
	all   []*doc.Package
	lines []string
}

func (l *lister) add(name, format string, args ...any) {
	if token.IsExported(name) {
		l.lines = append(l.lines, l.ImportPath+": "+strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	}
}

func (l *lister) listPackage() {
	for _, group := range l.Consts {
		l.listConstants(group.Decl)
	}
	for _, group := range l.Vars {
		for _, spec := range group.Decl.Specs {
			l.listVariables(spec.(*ast.ValueSpec))
		}
	}
	for _, f := range l.Funcs {
		l.add(f.Name, "func %s%s%s", f.Name, typeParams(f.Decl.Type.TypeParams), signature(f.Decl.Type))
	}
	for _, named := range l.Types {
		if token.IsExported(named.Name) {
			l.listType(named.Decl.Specs[0].(*ast.TypeSpec))
			for _, m := range named.Methods {
				l.add(m.Name, "method (%s) %s%s", m.Recv, m.Name, signature(m.Decl.Type))
			}
		}
	}
}

func (l *lister) listConstants(group *ast.GenDecl) {
	var written *ast.ValueSpec // a constant without a value repeats the last one that has any
	for place, spec := range group.Specs {
		spec := spec.(*ast.ValueSpec)
		if spec.Values != nil {
			written = spec
		}
		for i, name := range spec.Names {
			value := strings.ReplaceAll(types.ExprString(written.Values[i]), "iota", strconv.Itoa(place))
			l.add(name.Name, "const %s %s = %s", name, typeText(written.Type), value)
		}
	}
}

func (l *lister) listVariables(spec *ast.ValueSpec) {
	for i, name := range spec.Names {
		its := typeText(spec.Type)
		if its == "" && len(spec.Values) == len(spec.Names) {
			its = l.typeOf(spec.Values[i])
		}
		if its == "" && name.IsExported() {
			l.t.Errorf("%s: write out the type of %s, which its value does not show", l.ImportPath, name)
		}
		l.add(name.Name, "var %s %s", name, its)
	}
}

// typeOf returns the type of a literal or of a call of our own code, and otherwise "".
func (l *lister) typeOf(value ast.Expr) string {
	switch value := value.(type) {
	case *ast.CompositeLit:
		return typeText(value.Type)
	case *ast.CallExpr:
		switch called := types.ExprString(value.Fun); called {
		case "append":
			return l.typeOf(value.Args[0])
		case "errors.New":
			return "error"
		default:
			first, _, _ := strings.Cut(called, "(") // the methods in a chain, as of core.Param, keep the type
			return cmp.Or(l.resultOfFunction(first), l.resultOfMethod(called))
		}
	}
	return ""
}

func (l *lister) resultOfFunction(called string) string {
	for _, p := range l.all {
		qualifier := p.Name + "."
		if p == l.Package {
			qualifier = ""
		}
		for _, f := range p.Funcs {
			if qualifier+f.Name != called {
				continue
			}
			result := typeList(f.Decl.Type.Results)
			if token.IsExported(result) {
				result = qualifier + result
			}
			return result
		}
	}
	return ""
}

func (l *lister) resultOfMethod(called string) string {
	for _, named := range l.Types {
		for _, m := range named.Methods {
			if strings.HasSuffix(called, "."+m.Name) {
				return typeList(m.Decl.Type.Results)
			}
		}
	}
	return ""
}

func (l *lister) listType(spec *ast.TypeSpec) {
	name, shape := spec.Name.Name, typeText(spec.Type)
	switch definition := spec.Type.(type) {
	case *ast.StructType:
		shape = "struct"
		l.listFields(name, definition)
	case *ast.InterfaceType:
		shape = l.listInterface(name, definition)
	}
	if spec.Assign.IsValid() {
		shape = "= " + shape
	}
	l.add(name, "type %s%s %s", name, typeParams(spec.TypeParams), shape)
}

func (l *lister) listFields(owner string, definition *ast.StructType) {
	for _, field := range definition.Fields.List {
		its := typeText(field.Type)
		for _, name := range field.Names {
			l.add(name.Name, "field %s.%s %s", owner, name, its)
		}
		if field.Names != nil {
			continue
		}
		name := its[strings.LastIndexAny(its, "*.")+1:]
		l.add(name, "field %s.%s embedded %s", owner, name, its)
		for _, named := range l.Types {
			hidden, ok := named.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType)
			if ok && named.Name == name && !token.IsExported(name) {
				l.listFields(owner, hidden)
			}
		}
	}
}

// listInterface returns the shape of an interface. It names every method of one that outsiders can implement,
// because a further method would break them.
func (l *lister) listInterface(owner string, definition *ast.InterfaceType) (shape string) {
	var members []string
	for _, member := range definition.Methods.List {
		method, ok := member.Type.(*ast.FuncType)
		if !ok {
			members = append(members, typeText(member.Type))
			continue
		}
		name := member.Names[0]
		members = append(members, name.Name)
		l.add(name.Name, "method %s.%s%s", owner, name, signature(method))
		if !name.IsExported() {
			shape = "interface, sealed"
		}
	}
	if slices.Sort(members); shape == "" {
		shape = "interface{" + strings.Join(members, "; ") + "}"
	}
	return shape
}

// typeText writes a type without the names of parameters and results, which no program depends on.
func typeText(expr ast.Expr) string {
	if expr == nil {
		return ""
	}
	ast.Inspect(expr, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			f.Params, f.Results = unnamed(f.Params), unnamed(f.Results)
		}
		return true
	})
	return types.ExprString(expr)
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	bare := new(ast.FieldList)
	if fields != nil {
		for _, field := range fields.List {
			bare.List = append(bare.List, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
		}
	}
	return bare
}

func signature(f *ast.FuncType) string { return strings.TrimPrefix(typeText(f), "func") }

func typeList(fields *ast.FieldList) string {
	var texts []string
	for _, field := range unnamed(fields).List {
		texts = append(texts, typeText(field.Type))
	}
	return strings.Join(texts, ", ")
}

func typeParams(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var texts []string
	for _, field := range fields.List {
		for _, name := range field.Names {
			texts = append(texts, name.Name+" "+typeText(field.Type))
		}
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
