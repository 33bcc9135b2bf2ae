package parser

import (
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
)

// consumeProlog drops all that may stand between tags and means nothing: white space, comments, processing
// instructions and, outside any element, declarations and DOCTYPEs.
func (s *xmlScanner) consumeProlog(outside bool) error {
	for {
		if s.consumeSpace(); s.at(0) != '<' {
			return nil
		}
		var end int
		var err error
		switch c := s.at(1); {
		case c == '?' && outside && s.atDeclaration():
			err = s.consumeDeclaration()
		case c == '?':
			end, err = s.instruction(0)
		case c == '!' && outside && s.hasFold(2, "doctype"):
			end, err = s.doctype()
		case c == '!':
			end, err = s.comment(0)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		s.consume(end)
	}
}

func (s *xmlScanner) atDeclaration() bool {
	return s.hasFold(0, "<?xml") && s.nameEnd(2) == len("<?xml")
}

func (s *xmlScanner) consumeDeclaration() error {
	first := len(s.nodes)
	end, err := s.attributes(len("<?xml"))
	if err != nil {
		return err
	}
	if !s.has(end, "?>") {
		return s.expected(end, `"?>"`)
	}
	encoding, at := "", core.Position{}
	for _, a := range s.nodes[first:] {
		if _, name, _ := s.parts(&a); named(name, "encoding") {
			encoding, at = string(s.data[a.from:a.to]), s.position(int(a.from))
		}
	}
	s.nodes = s.nodes[:first]
	if s.consume(end + len("?>")); encoding == "" {
		return nil
	}
	return s.declareCharset(encoding, at)
}

func (s *xmlScanner) instruction(i int) (int, error) {
	end := s.nameEnd(i + 2)
	switch {
	case end == i+2:
		return 0, s.expected(end, `a name after "<?"`)
	case named(view(s.data[i+2:end]), "xml"):
		return 0, s.syntaxf(i, "an XML declaration cannot stand inside an element")
	case !isSpace(s.at(end)) && !s.has(end, "?>"):
		return 0, s.expected(end, `a space or "?>"`)
	}
	return s.until(end, "?>")
}

func (s *xmlScanner) comment(i int) (int, error) {
	if !s.has(i, "<!--") {
		return 0, s.syntaxf(i, `expected a comment, which begins with "<!--"`)
	}
	end, err := s.until(i+len("<!--"), "--")
	if err == nil && s.at(end) != '>' {
		err = s.syntaxf(end-2, `a comment cannot hold "--", and must end with "-->"`)
	}
	return end + 1, err
}

// until scans any characters up to and including the closing text.
func (s *xmlScanner) until(start int, closing string) (i int, err error) {
	for i = start; err == nil; {
		switch c := s.at(i); {
		case c == closing[0] && s.has(i, closing):
			return i + len(closing), nil
		case byteClasses[c]&classXMLText != 0:
			i++
		case s.ended(i):
			err = s.syntaxf(start, "what begins here is never closed by %s", strconv.Quote(closing))
		default:
			i, err = s.character(i, "text")
		}
	}
	return 0, err
}

// doctype passes over a DOCTYPE. Nothing in it takes effect, so entity declarations are refused.
func (s *xmlScanner) doctype() (i int, err error) {
	open := 1
	for i = len("<!doctype"); open > 0 && err == nil; {
		switch c := s.at(i); {
		case c == '"' || c == '\'':
			i, err = s.until(i+1, string(c))
		case s.hasFold(i, "<!entity"):
			err = s.syntaxf(i, "a DOCTYPE with entity declarations is refused; write their text in place")
		case s.has(i, "<!--"):
			i, err = s.comment(i)
		case s.has(i, "<?"):
			i, err = s.instruction(i)
		case c == '<':
			i, open = i+1, open+1
		case c == '>':
			i, open = i+1, open-1
		default:
			i, err = s.character(i, `the ">" that ends the DOCTYPE`)
		}
	}
	return i, err
}
