package correlation_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/sharedtest"
)

func findInManual(t *testing.T, expression string) [][]string {
	manual, err := os.ReadFile(filepath.Join(sharedtest.Root(), "docs", "correlation.md"))
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(expression).FindAllStringSubmatch(string(manual), -1)
	if len(found) == 0 {
		t.Fatalf("the manual has no %s", expression)
	}
	return found
}

func TestTheManualsSubscriptionsSelect(t *testing.T) {
	cases := []struct{ events, want string }{
		{strings.Repeat("F,account=a,result=failed ", 4) + "S1,account=b,result=ok S2,account=a,result=ok", "F F F F S2"},
		{"P1,symbol=X,price=5 P2,symbol=Y,price=9 P3,symbol=X,price=6", "P1 P3"},
		{`{"@id":"H1","@time":1,"kind":"heartbeat","host":"x"} {"@id":"H2","@time":30000,"kind":"heartbeat","host":"x"}`, "H2"},
		{"P@5,symbol=X,price=50 P@15,symbol=X,price=101", "{symbol=X trades=1 mean=101.0}"},
		{"D,document=opened C,command=print C,command=save C,command=print D,document=closed", "{count=1}"},
	}
	examples := findInManual(t, "(?s)```xml\n(<(?:then|window|rule).*?)```")
	if len(examples) != len(cases) {
		t.Fatalf("the manual has %d subscriptions, and this test %d", len(examples), len(cases))
	}
	for i, c := range cases {
		given(examples[i][1], c.events).Expect(t, c.want)
	}
}

func TestTheManualsTableOfModes(t *testing.T) {
	for _, row := range findInManual(t, "\\| `(then|and)([^`]*)` \\| (B1 .*|B2 .*) \\|") {
		given("<"+row[1]+row[2]+">[B][D]</"+row[1]+">", "B1 B2 D1 D2 B3").Expect(t, strings.Split(row[3], "; ")...)
	}
}
