package reference

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const preface = `# Components

` + "`espalier plugins --format markdown`" + ` writes this page from the components' own declarations, and
` + "`espalier plugins NAME`" + ` shows one of them. A parameter is an attribute or a child element; ` + "`a/b`" + ` is the
parameter ` + "`b`" + ` of the child ` + "`a`" + `.
`

// Markdown returns the reference page of the entries.
func Markdown(entries []Entry) string {
	var index, sections strings.Builder
	namesakes := map[string]int{}
	for _, e := range entries {
		namesakes[strings.ToLower(e.Name)]++
	}
	for i, e := range entries {
		separator := ", "
		if i == 0 || entries[i-1].Kind != e.Kind {
			title := headings[headingIndex(e.Kind)].title
			fmt.Fprintf(&sections, "\n## %s\n", title)
			separator = "\n- " + title + ": "
		}
		heading, anchor := e.Name, strings.ToLower(e.Name)
		if namesakes[anchor] > 1 {
			heading, anchor = fmt.Sprintf("%s (%s)", e.Name, e.Kind), anchor+"-"+string(e.Kind)
		}
		fmt.Fprintf(&index, "%s[%s](#%s)", separator, e.Name, anchor)
		sections.WriteString(e.markdown(heading))
	}
	return strings.TrimSpace(preface + index.String() + "\n" + sections.String())
}

func (e Entry) markdown(heading string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n%s\n", heading, prose(e.Doc+" "+e.remarks()))
	if len(e.Params) > 0 {
		text.WriteString("\n| Parameter | Takes | Meaning |\n|---|---|---|\n")
	}
	for _, p := range e.Params {
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", p.Name, cell(p.shape()), cell(p.Doc))
	}
	if e.Example != "" {
		fmt.Fprintf(&text, "\n```xml\n%s\n```\n", laidOut(e.Example))
	}
	return text.String()
}

// markup finds what Markdown would swallow: tags, and words with stars.
var markup = regexp.MustCompile(`<[^<>]+>|[^\s<]*\*[^\s,.;]*`)

func prose(text string) string { return markup.ReplaceAllString(strings.TrimSpace(text), "`$0`") }

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }

// laidOut gives each tag of a long example its own line, unless its author has laid it out.
func laidOut(example string) string {
	const longest = 90
	if len(example) <= longest || strings.Contains(example, "\n") {
		return example
	}
	root, err := parser.Document("", []byte(example), core.Limits{})
	if err != nil {
		return example
	}
	return string(parser.AppendIndented(nil, root))
}
