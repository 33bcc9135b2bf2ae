package parser_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// One reader takes XML, JSON and CSV. The cells of a table are untyped text: they compare as numbers with numbers,
// and JSON shows them as strings.
func ExampleEvents() {
	table := strings.NewReader("@topic,symbol,price\n/quotes,ACME,101.5\n/quotes,INIT,7\n")
	for events := parser.Events(table, core.Input{Name: "quotes.csv"}); ; {
		e, err := events.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", parser.JSON.Append(nil, e))
	}
	// Output:
	// {"@topic":"/quotes","symbol":"ACME","price":"101.5"}
	// {"@topic":"/quotes","symbol":"INIT","price":"7"}
}

// Elements keep their places, and so do errors.
func ExampleDocument() {
	root, err := parser.Document("dear.xml", []byte("<filter>\n  <GT name='price' value='100'/>\n</filter>"), core.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	test := root.Child("GT")
	value, _ := test.Attr("value")
	fmt.Println(test.Position, value)

	_, err = parser.Document("dear.xml", []byte("<filter>\n  <GT>\n</filter>"), core.Limits{})
	fmt.Println(core.CodeOf(err))
	fmt.Println(err)
	// Output:
	// dear.xml:2:3 100
	// syntax
	// dear.xml:3:1: expected "</GT>" for the tag opened on line 2, found "</filter>"
}

func ExampleSubscription() {
	source, err := parser.Subscription("doors.xml", []byte(`
		<subscribe name="doors">
		  <require>door</require>
		  <notification><pull/></notification>
		</subscribe>`), core.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(source.Name, source.Root.Children[0].Name, source.Policy.Name)
	// Output: doors require pull
}

func ExampleShorthand() {
	document, err := parser.Shorthand("/quotes/*", []string{"price>100"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", document)
	// Output:
	// <subscription><filter><topic>/quotes/*</topic><GT name="price" value="100"/></filter></subscription>
}
