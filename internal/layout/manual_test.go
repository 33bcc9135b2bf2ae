package layout

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

var checkout = os.DirFS(sharedtest.Root())

func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		names, err := fs.Glob(checkout, pattern)
		if len(names) == 0 {
			t.Fatalf("nothing is named %s: %v", pattern, err)
		}
		for _, name := range names {
			text, err := fs.ReadFile(checkout, name)
			if err != nil {
				t.Fatal(err)
			}
			texts[name] = string(text)
		}
	}
	return texts
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	code        = regexp.MustCompile("(?s)```.*?```")
	indentation = regexp.MustCompile(`(?m)^\t+`)
	goCode      = regexp.MustCompile("(?s)```go\n(.*?)```")
)

func anchors(page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := read(t, "README.md", "docs/*.md")
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target, anchor := name, found[2]
			if found[1] != "" {
				target = path.Join(path.Dir(name), found[1])
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s: %v", name, target, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to the heading %s, which %s lacks", name, anchor, target)
			}
		}
		if name != "README.md" && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("the README does not lead to %s", name)
		}
	}
}

func unindented(text string) string { return indentation.ReplaceAllString(text, "") }

// A listing may leave lines out, with a line that is only "…".
func TestEveryGoListingIsCompiledSource(t *testing.T) {
	var sources []string
	for _, source := range read(t, "examples/*.go", "examples/*/*.go", "services/console/panel/example_test.go", "services/store/pebblestore/store_test.go") {
		sources = append(sources, unindented(source))
	}
	for name, page := range read(t, "README.md", "docs/*.md") {
		for _, found := range goCode.FindAllStringSubmatch(page, -1) {
			listing := regexp.MustCompile("(?sm)^" + strings.ReplaceAll(regexp.QuoteMeta(unindented(found[1])), "…\n", ".*"))
			if !slices.ContainsFunc(sources, listing.MatchString) {
				t.Errorf("%s shows code that no example has; put it in examples/listings_test.go:\n%s", name, found[1])
			}
		}
	}
}
