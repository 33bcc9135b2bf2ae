package layout

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	apiFile    = "testdata/api.txt"
	apiCommand = "go test ./internal/layout -run ExportedAPI -update"
)

var update = flag.Bool("update", false, "add newly exported names to "+apiFile)

// lacking returns the lines of a sorted listing that another does not have.
func lacking(lines, other []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(other, line)
		return found
	})
}

// The flag only ever adds lines, so that breaking a program takes a deliberate edit.
func TestTheExportedAPIIsKept(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	kept := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	slices.Sort(kept)
	exported := exportedAPI(t, checkout)

	if gone := lacking(kept, exported); len(gone) > 0 {
		t.Errorf("Programs may use these, which were removed or changed. Put them back or, if no release had them, "+
			"delete their lines from internal/layout/%s:\n%s", apiFile, strings.Join(gone, "\n"))
	}
	switch added := lacking(exported, kept); {
	case len(added) == 0:
	case *update:
		lines := slices.Sorted(slices.Values(append(kept, added...)))
		if err := os.WriteFile(apiFile, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("These are newly exported. If outsiders need them, for good, run %s\n%s", apiCommand, strings.Join(added, "\n"))
	}
}

// A type of another module in our API would tie us to that module's major version for good.
func TestTheExportedAPINamesNoTypeOfAnotherModule(t *testing.T) {
	imports, qualified := listed(t, "Imports"), regexp.MustCompile(`\b([a-z]\w*)\.[A-Z]`)
	for _, line := range exportedAPI(t, checkout) {
		name, entry, _ := strings.Cut(line, ": ")
		if len(imports[name]) == 0 { // it builds only for WebAssembly
			continue
		}
		for _, found := range qualified.FindAllStringSubmatch(entry, -1) {
			if !slices.ContainsFunc(imports[name], func(imported string) bool {
				first, _, _ := strings.Cut(imported, "/")
				return path.Base(imported) == found[1] && (within(imported, module) || !strings.Contains(first, "."))
			}) {
				t.Errorf("%s\nnames the package %s, which is neither ours nor in the standard library", line, found[1])
			}
		}
	}
}

func TestTheListingHasAllThatAProgramCanDependOn(t *testing.T) {
	got := exportedAPI(t, fstest.MapFS{
		"a/a.go": {Data: []byte(`package a
			const ( low Level = iota; High; Name = "n" )
			var Default, other = New(1, 2), 0
			type Level int
			type Alias = Level
			type Box[T any] struct { Size, used int; base; *Level; Open func(name string) (ok bool) }
			type base struct{ Promoted int }
			func (base) Close() {}
			func (b *Box[T]) Put(items ...T) (n int, err error) { return }
			func (b *Box[T]) check() {}
			func New(x, y int) *Box[int] { return nil }
			type Open interface { error; Read(n int) }
			type Sealed interface { Read(); seal() }`)},
		"a/a_test.go":       {Data: []byte("package a\nfunc Aid() {}")},
		"a/internal/b/b.go": {Data: []byte("package b\nfunc Hidden() {}")},
		"c/main.go":         {Data: []byte("package main\nfunc Program() {}")},
	})
	want := `a: const High Level = 1
a: const Name = "n"
a: field Box.Level embedded *Level
a: field Box.Open func(string) bool
a: field Box.Promoted int
a: field Box.Size int
a: func New(int, int) *Box[int]
a: method (*Box[T]) Put(...T) (int, error)
a: method (Box) Close()
a: method Open.Read(int)
a: method Sealed.Read()
a: type Alias = Level
a: type Box[T any] struct
a: type Level int
a: type Open interface{Read; error}
a: type Sealed interface, sealed
a: var Default *Box[int]`
	if strings.Join(got, "\n") != want {
		t.Errorf("listed\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
}
