package layout

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	declaredTest = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w*)\(`)
	// A test is cited by its name, after its folder and a dot if that matters.
	citedTest = regexp.MustCompile("(?:`([a-z][\\w/]*)\\.|\\b)((?:Test|Fuzz|Benchmark)[A-Z]\\w*)")
)

// foldersOfTests returns where each test is declared, or each suite that tests call.
func foldersOfTests(t *testing.T) map[string][]string {
	folders := map[string][]string{}
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		source, err := fs.ReadFile(checkout, name)
		for _, found := range declaredTest.FindAllStringSubmatch(string(source), -1) {
			folders[found[1]] = append(folders[found[1]], path.Dir(name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return folders
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	folders := foldersOfTests(t)
	for name, page := range read(t, "README.md", "docs/*.md") {
		for _, found := range citedTest.FindAllStringSubmatch(goCode.ReplaceAllString(page, ""), -1) {
			folder, test := found[1], found[2]
			// The last names of a folder's path are enough, and the root has the module's.
			isThere := func(actual string) bool { return strings.HasSuffix(path.Join("/espalier", actual), "/"+folder) }
			if len(folders[test]) == 0 || folder != "" && !slices.ContainsFunc(folders[test], isThere) {
				t.Errorf("%s names the test %s, which is in %q", name, strings.TrimPrefix(found[0], "`"), folders[test])
			}
		}
	}
}

func TestEachRowOfThePromisesNamesATest(t *testing.T) {
	const name = "docs/promises.md"
	rows := 0
	for line := range strings.Lines(read(t, name)[name]) {
		if !strings.HasPrefix(line, "| ") || strings.HasSuffix(line, "| Tests |\n") {
			continue
		}
		if rows++; !citedTest.MatchString(line) {
			t.Errorf("no test is named for %s", line)
		}
	}
	if rows == 0 {
		t.Errorf("%s has no table", name)
	}
}
