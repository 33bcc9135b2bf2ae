package standard_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

var (
	xmlBlock = regexp.MustCompile("(?s)```xml\n(.*?)```")
	// answer begins what the service or a module says, which nothing of ours reads from a file.
	answer = regexp.MustCompile(`^<(response|movedIn|module|tuplespace>\s*<tuple)\b`)
	// readersFile is a parameter that names a file which the reader is to supply.
	readersFile = regexp.MustCompile(`\b(?:file|cert|ca|passwd|perms|passwordFile|tokenFile)="([^"]+)"`)
)

// Every component's own example is loaded by TestEveryComponentsExampleLoads.
func TestTheXMLInTheManualLoads(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(sharedtest.Root(), "docs", "*.md"))
	ct.Must(t, err)
	loaded := 0
	for _, page := range slices.DeleteFunc(pages, func(page string) bool { return filepath.Base(page) == "components.md" }) {
		text, err := os.ReadFile(page)
		ct.Must(t, err)
		for _, block := range xmlBlock.FindAllStringSubmatch(string(text), -1) {
			if answer.MatchString(block[1]) {
				continue
			}
			loaded++
			for _, problem := range core.Problems(loadExample(t, block[1])) {
				if !lacksReadersFile(block[1], problem.Message) {
					t.Errorf("%s:\n%s%v", filepath.Base(page), block[1], problem)
				}
			}
		}
	}
	ct.Equal(t, loaded > 40, true)
}

func lacksReadersFile(example, problem string) bool {
	return slices.ContainsFunc(readersFile.FindAllStringSubmatch(example, -1), func(file []string) bool {
		return strings.Contains(problem, file[1]) || strings.Contains(problem, "libxml2")
	})
}

func loadExample(t *testing.T, text string) error {
	root := parser.RootTag([]byte(text))
	if root == "filter" && strings.HasPrefix(text, "<filter use=") {
		root, text = "inputFilters", "<inputFilters>"+text+"</inputFilters>"
	}
	switch root {
	case "architecture":
		_, err := config.Parse("manual", []byte(text), builtIn(t))
		return err
	case "dispatcher", "services", "inputFilters", "outputFilters", "codecs", "listen", "limits", "allow", "pack", "define":
		if !strings.Contains(text, `<pack use="standard"/>`) {
			text = `<pack use="standard"/>` + text
		}
		return loadExample(t, "<architecture>"+text+"</architecture>")
	case "event":
		_, err := parser.Events(strings.NewReader(text), core.Input{}).Next()
		return err
	case "message", "tuplespace", "request":
		s := serve(t, `<architecture><pack use="standard"/><listen address="127.0.0.1:0"/>
		  <inputFilters><filter use="ratelimit" rate="1"/></inputFilters></architecture>`)
		_, err := s.dial().Send(s.ctx, text)
		return err
	}
	plan, err := config.Parse("manual", []byte(`<architecture><pack use="standard"/></architecture>`), builtIn(t))
	ct.Must(t, err)
	shown := core.Declaration{Kind: core.KindOperator, Name: root, Example: text}
	if root == "webhook" {
		shown.Kind = core.KindPolicy
	}
	return checkMessage(t, plan, shown)
}
