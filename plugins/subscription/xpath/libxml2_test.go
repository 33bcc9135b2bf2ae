package xpath

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// grammar rewrites a capital letter to one of its choices; the first few end the rewriting. It never takes
// the following axis from an attribute, where libxml2 leaves out the element's children and XPath does not.
var grammar = map[rune][]string{
	'P': {"//E", "//E", "/E/E", "E", "//@x", ".", "..", "P/S", "P/S", "P/S", "P//S", "(P | P)", "(P)[C]", "//S"},
	'S': {"E", "@x", "@*", "text()", "node()", "comment()", "E[C]", "E[C][C]", "A::E", "A::E[C]", "A::node()[C]"},
	'E': {"a", "b", "c", "*", "*"},
	'A': {"self", "child", "parent", "descendant", "descendant-or-self", "ancestor", "ancestor-or-self", "following-sibling", "preceding-sibling"},
	'C': {"1", "2", "last()", "position() > 1", "@x", "E", "position() R last() - 1", "B", "B", "B", "S", "S R V", "V R S", "self::*/following::E[2] R V", "preceding::E[2] R V"},
	'B': {"true()", "false()", "V R V", "V R V", "P R V", "not(V)", "(V and V)", "(V or V)", "contains(V, V)", "starts-with(V, V)"},
	'R': {"=", "=", "!=", "<", "<=", ">", ">="},
	'N': {"0", "1", "2", "1.5", "count(P)", "sum(P)", "number(V)", "string-length(V)", "(V + V)", "(V * V)", "(V mod 2)", "(N div 2)", "round(N)", "floor(N)", "ceiling(N)", "(- V)"},
	'T': {"''", "'1'", "'x'", "'x y'", "string(V)", "name(P)", "concat(V, V)", "substring(V, N)", "substring(V, N, N)", "substring-before(V, T)", "substring-after(V, T)", "normalize-space(P)", "translate(V, '1x ', '2')"},
	'V': {"1", "2", "'x'", "E", "P", "P", "P", "N", "T", "(B)"},
}

var endingChoices = map[rune]int{'P': 7, 'S': 6, 'C': 6, 'B': 2, 'N': 4, 'T': 4, 'V': 4}

func expand(random *rand.Rand, form string, depth int) string {
	var out strings.Builder
	for _, r := range form {
		choices := grammar[r]
		if choices == nil {
			out.WriteRune(r)
			continue
		}
		if n := endingChoices[r]; depth <= 0 && n > 0 {
			choices = choices[:n]
		}
		out.WriteString(expand(random, choices[random.IntN(len(choices))], depth-1))
	}
	return out.String()
}

func randomElement(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name, inside := pick("a", "b", "c"), pick("", "1", "2", "1.5", "x", "x  y")
	for range random.IntN(2+depth) * min(depth, 1) {
		inside += randomElement(random, depth-1) + pick("", "", "", " ", "2", "<!--1-->")
	}
	return "<" + name + pick("", ` x="1"`, ` x="2" y="x"`) + ">" + inside + "</" + name + ">"
}

func TestResultsAgreeWithLibxml2(t *testing.T) {
	if _, err := exec.LookPath("xmllint"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs xmllint, from libxml2-utils")
	}
	const documents, expressions = 40, 250
	random, held := rand.New(rand.NewPCG(1, 2)), 0
	for range documents {
		body := "<a>" + randomElement(random, 3) + randomElement(random, 2) + "</a>"
		var tests []string
		for range expressions {
			form := []string{"B", "P R V", "count(P) mod 2", "string-length(T) mod 2", "N R N"}[random.IntN(5)]
			tests = append(tests, fmt.Sprintf("count(/a[boolean(%s)])", expand(random, form, 4)))
		}
		lint := exec.CommandContext(t.Context(), "xmllint", "--xpath", "concat("+strings.Join(tests, ",")+")", "-")
		lint.Stdin = strings.NewReader(body)
		answers, err := lint.CombinedOutput()
		if err != nil || len(answers) < expressions {
			t.Fatalf("xmllint: %v: %.300s", err, answers)
		}
		doc, _ := readDocument([]byte(body))
		for i, test := range tests {
			if want := answers[i] == '1'; evaluate(t, test, doc) != want {
				t.Errorf("libxml2 says %v for %s on %s", want, test, body)
			} else if want {
				held++
			}
		}
	}
	if total := documents * expressions; held < total/5 || held > total*4/5 {
		t.Errorf("%d of %d expressions hold, which tests little", held, total)
	}
}
