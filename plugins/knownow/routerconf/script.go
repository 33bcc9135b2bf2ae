package routerconf

import (
	"regexp"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// word is one word of a command, with its variables replaced.
type word struct {
	text    string
	unknown string // the [command] or $variable whose value only running the file would give
}

// statement is one command of the file.
type statement struct {
	words []word
	at    core.Position
}

// script reads the part of Tcl that a knrouter.conf is written in: words, quotes, braces, comments and variables.
type script struct {
	text      string
	at        core.Position
	variables map[string]word
}

// longestWord stops variables that double one another.
const longestWord = 64 << 10

func (s *script) advance(n int) {
	s.at.Line += strings.Count(s.text[:n], "\n")
	s.text = s.text[n:]
}

func (s *script) errorf(at core.Position, format string, args ...any) error {
	return at.Errorf(core.CodeSyntax, format, args...)
}

// next returns the next command, or one with no words at the end of the file.
func (s *script) next() (st statement, err error) {
	for s.text != "" {
		switch c := s.text[0]; {
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			s.advance(1)
		case strings.HasPrefix(s.text, "\\\n"):
			s.advance(2)
		case c == '\n' || c == ';':
			if s.advance(1); len(st.words) > 0 {
				return st, nil
			}
		case c == '#' && len(st.words) == 0:
			line, _, _ := strings.Cut(s.text, "\n")
			s.advance(len(line))
		default:
			if len(st.words) == 0 {
				st.at = s.at
			}
			w, err := s.word()
			if err != nil {
				return st, err
			}
			st.words = append(st.words, w)
		}
	}
	return st, nil
}

// pasted is what a word processor or a web page puts in place of Tcl's quotation marks and spaces, with the
// characters that cannot be seen. Read as a part of a name, one would have a parameter ignored.
var pasted = regexp.MustCompile(`^[“”„‘’]|[\x{a0}\x{202f}\p{Cf}]`)

func (s *script) word() (w word, err error) {
	if s.text[0] == '{' {
		w.text, err = s.enclosed('{', '}')
		return w, err
	}
	start, quoted, ends := s.at, s.text[0] == '"', " \t\n;"
	if quoted {
		s.advance(1)
		ends = `"`
	}
	var text strings.Builder
	for s.text != "" && strings.IndexByte(ends, s.text[0]) < 0 && (quoted || !strings.HasPrefix(s.text, "\\\n")) {
		piece, err := s.piece()
		if err != nil {
			return w, err
		}
		if text.WriteString(piece.text); w.unknown == "" {
			w.unknown = piece.unknown
		}
		if text.Len() > longestWord {
			return w, start.Errorf(core.CodeTooLarge, "a value may have %s, and this one has more", core.FormatSize(longestWord))
		}
	}
	if quoted {
		if s.text == "" {
			return w, s.errorf(start, "this quotation mark is never closed")
		}
		if s.advance(1); s.text != "" && !strings.Contains(" \t\n;\\", s.text[:1]) {
			return w, s.errorf(start, "the quotation that begins here ends in the middle of a word, on line %d", s.at.Line)
		}
	}
	w.text = text.String()
	if found := pasted.FindString(w.text); found != "" && !quoted {
		return w, s.errorf(start, "%s cannot stand here; write straight quotation marks and plain spaces", core.Quote(found))
	}
	return w, nil
}

// piece reads a character, an escape, a variable or a command. A backslash before a letter stays, as it does in
// a Windows path.
func (s *script) piece() (word, error) {
	switch c := s.text[0]; {
	case c == '[':
		command, err := s.enclosed('[', ']')
		return word{unknown: "[" + command + "]"}, err
	case c == '$':
		return s.variable()
	case strings.HasPrefix(s.text, "\\\n"):
		s.advance(2)
		return word{text: " "}, nil
	case c == '\\' && len(s.text) > 1 && strings.Contains(`\"$[]{}; #`, s.text[1:2]):
		s.advance(1)
	}
	w := word{text: s.text[:1]}
	s.advance(1)
	return w, nil
}

func (s *script) variable() (w word, err error) {
	var name string
	if s.advance(1); strings.HasPrefix(s.text, "{") {
		if name, err = s.enclosed('{', '}'); err != nil {
			return w, err
		}
	} else {
		rest := strings.TrimLeftFunc(s.text, func(r rune) bool { return r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' })
		name = s.text[:len(s.text)-len(rest)]
		if s.advance(len(name)); name == "" {
			return word{text: "$"}, nil
		}
	}
	if w, known := s.variables[name]; known {
		return w, nil
	}
	return word{unknown: "$" + name}, nil
}

// enclosed returns what lies between a bracket and its partner.
func (s *script) enclosed(opening, closing byte) (string, error) {
	for i, depth := 0, 0; i < len(s.text); i++ {
		switch s.text[i] {
		case '\\':
			i++
		case opening:
			depth++
		case closing:
			if depth--; depth == 0 {
				inside := s.text[1:i]
				s.advance(i + 1)
				return inside, nil
			}
		}
	}
	return "", s.errorf(s.at, "this %c is never closed", opening)
}
