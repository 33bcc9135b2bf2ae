package siena

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// scanner reads SENP. After its first fault it is at the end.
type scanner struct {
	text  string
	at    int
	fault error
}

func (s *scanner) expected(what string) {
	if s.fault == nil {
		s.fault = fmt.Errorf("expected %s at byte %d", what, s.at+1)
	}
	s.at = len(s.text)
}

func (s *scanner) span(in func(c byte) bool) string {
	start := s.at
	for s.at < len(s.text) && in(s.text[s.at]) {
		s.at++
	}
	return s.text[start:s.at]
}

// more skips blanks, and reports whether anything follows.
func (s *scanner) more() bool {
	s.span(func(c byte) bool { return c <= ' ' })
	return s.at < len(s.text)
}

func (s *scanner) takes(token string) bool {
	found := s.more() && strings.HasPrefix(s.text[s.at:], token)
	if found {
		s.at += len(token)
	}
	return found
}

func (s *scanner) need(token string) {
	if !s.takes(token) {
		s.expected(token)
	}
}

// block calls item for each name in a pair of braces.
func (s *scanner) block(item func(name string)) {
	for s.need("{"); s.fault == nil && !s.takes("}"); {
		item(s.name())
	}
}

func (s *scanner) name() string {
	if !s.more() || !inName(s.text[s.at], true) {
		s.expected("a name")
	}
	return s.span(func(c byte) bool { return inName(c, false) })
}

func (s *scanner) value() core.Value {
	if s.takes(`"`) {
		return stringOrBytes(s.restOfString())
	}
	start := s.at
	word := s.span(func(c byte) bool { return c == '-' || inName(c, false) })
	switch word {
	case "true", "false":
		return core.BoolValue(word == "true")
	case "null":
		return core.NullValue()
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return core.IntValue(n)
	}
	if x, err := strconv.ParseFloat(word, 64); err == nil && strings.ContainsAny(word, ".EeNI") {
		return core.FloatValue(x)
	}
	s.at = start
	s.expected("a string, a number of 64 bits, true or false")
	return core.Value{}
}

func (s *scanner) restOfString() (text []byte) {
	for {
		text = append(text, s.span(func(c byte) bool { return c != '"' && c != '\\' })...)
		rest := s.text[s.at:]
		switch {
		case rest == "" || rest == `\`:
			s.expected("the end of the string")
			return nil
		case rest[0] == '"':
			s.at++
			return text
		}
		s.at++
		text = append(text, s.escaped())
	}
}

func (s *scanner) escaped() (c byte) {
	start := s.at
	for ; s.at < min(start+3, len(s.text)) && '0' <= s.text[s.at] && s.text[s.at] <= '7'; s.at++ {
		c = c<<3 | (s.text[s.at] - '0')
	}
	if s.at > start {
		return c
	}
	s.at++
	if i := strings.IndexByte(escapeLetters, s.text[start]); i >= 0 {
		return escapedBytes[i]
	}
	return s.text[start]
}

func (s *scanner) attributes() []core.Field {
	attributes := []core.Field{}
	s.block(func(name string) {
		s.need("=")
		attributes = append(attributes, core.Field{Name: name, Value: s.value()})
	})
	return attributes
}

// operators has each before any that is its prefix.
var operators = []string{"any", ">*", "*<", ">=", "<=", "!=", "=", "<", ">", "*"}

func (s *scanner) constraint(name string) constraint {
	for _, op := range operators {
		if !s.takes(op) {
			continue
		}
		if op == "any" {
			return constraint{name: name, op: op}
		}
		return constraint{name, op, s.value()}
	}
	s.expected("one of " + strings.Join(operators, " "))
	return constraint{}
}

func (s *scanner) filter() filter {
	f := filter{}
	s.block(func(name string) { f = append(f, s.constraint(name)) })
	return f
}

// decodePacket returns, beside an error, as much of the header as it could read.
func decodePacket(data []byte) (p packet, err error) {
	s := &scanner{text: string(data)}
	s.need("senp")
	header := &core.Event{Fields: s.attributes()}
	text := func(name string) string {
		value, _ := header.Get(name).Text()
		return value
	}
	ttl, _ := header.Get("ttl").Int()
	p = packet{method: text("method"), id: text("id"), to: text("to"), handler: text("handler"), ttl: int(ttl)}
	if s.takes("event") {
		p.event = s.attributes()
	} else if s.takes("filter") {
		p.filter = s.filter()
	}
	if s.more() {
		s.expected("the end of the packet")
	}
	return p, s.fault
}

// parseFilters reads one or more filters, as in filter{ n >5} filter{ s any}.
func parseFilters(text string) (filters []filter, err error) {
	s := &scanner{text: text}
	for len(filters) == 0 || s.more() {
		s.need("filter")
		f := s.filter()
		if filters = append(filters, f); !(packet{}).fits(len(f.String())) {
			return nil, fmt.Errorf("a filter does not fit in Siena's packet of %d bytes", largestPacket)
		}
	}
	if s.fault != nil {
		return nil, fmt.Errorf(`%w: Siena's filters look like filter{ symbol ="ACME" price >100}`, s.fault)
	}
	return filters, nil
}
