package xpath

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// scanner cuts tokens as the grammar asks for them, since only its place tells the operator div from a name.
type scanner struct {
	source string
	rest   string // never begins with white space
}

// fault is the panic with which compiling stops.
type fault struct{ error }

var (
	namePattern   = regexp.MustCompile(`^[\pL_][\pL\pN\pM_.·-]*`)
	numberPattern = regexp.MustCompile(`^([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?`)
)

// failAt reports a fault where the unread text was rest.
func (s *scanner) failAt(rest, format string, args ...any) {
	character := 1 + utf8.RuneCountInString(s.source[:len(s.source)-len(rest)])
	panic(fault{fmt.Errorf("at character %d of the XPath expression: %s", character, fmt.Sprintf(format, args...))})
}

func (s *scanner) expected(what string) {
	if s.rest == "" {
		s.failAt(s.rest, "expected %s, but it ends", what)
	}
	s.failAt(s.rest, "expected %s, but found %s", what, core.Quote(s.rest))
}

func (s *scanner) skip(token string) string {
	s.rest = strings.TrimLeft(s.rest[len(token):], whitespace)
	return token
}

func (s *scanner) peekName() string { return namePattern.FindString(s.rest) }

// nameBefore returns the name that comes next, if the sign follows it.
func (s *scanner) nameBefore(sign string) string {
	if name := s.peekName(); strings.HasPrefix(strings.TrimLeft(s.rest[len(name):], whitespace), sign) {
		return name
	}
	return ""
}

// accept skips a sign, or a word that is not just the beginning of a name.
func (s *scanner) accept(token string) bool {
	if !strings.HasPrefix(s.rest, token) || len(s.peekName()) > len(token) {
		return false
	}
	s.skip(token)
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.expected(core.Quote(token))
	}
}

func (s *scanner) literal() (value string, found bool) {
	if s.rest == "" || s.rest[0] != '"' && s.rest[0] != '\'' {
		return "", false
	}
	value, _, closed := strings.Cut(s.rest[1:], s.rest[:1])
	if !closed {
		s.failAt(s.rest, "this string has no closing quote")
	}
	s.skip(s.rest[:len(value)+2])
	return value, true
}
