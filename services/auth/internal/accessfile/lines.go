// Package accessfile reads and edits the files of the auth service: passwd, group and perms in the forms of the
// KnowNow Event Router, and tokens. Its errors give a file and a line, and never show a hash.
package accessfile

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// CodeBadEntry is the code of a faulty line. Whoever reports it must not show the line, which may hold a secret.
const CodeBadEntry core.Code = "bad-entry"

const mostProblems = 20

func splitLines(path string, content []byte) ([]string, error) {
	text, err := parser.PlainText(path, content)
	if err != nil {
		fault := core.Problems(err)[0]
		return nil, fault.Errorf(CodeBadEntry, "%s", fault.Message)
	}
	return strings.Split(text, "\n"), nil
}

// entryOf returns a line without its comment and the space round it.
func entryOf(line string) string {
	previous := ' '
	for i, r := range line {
		if r == '#' && unicode.IsSpace(previous) {
			line = line[:i]
			break
		}
		previous = r
	}
	return strings.TrimSpace(line)
}

// eachEntry calls read for each line that is not blank or a comment, and gives its errors their places.
func eachEntry(path string, content []byte, read func(entry string, at core.Position) error) error {
	lines, err := splitLines(path, content)
	if err != nil {
		return err
	}
	var problems []error
	for i := 0; i < len(lines) && len(problems) < mostProblems; i++ {
		entry, at := entryOf(lines[i]), core.Position{File: path, Line: i + 1}
		switch {
		case entry == "":
			continue
		case !utf8.ValidString(entry) || strings.ContainsRune(entry, utf8.RuneError):
			err = errors.New("the line is not in UTF-8")
		case strings.ContainsFunc(entry, isInvisible):
			err = errors.New("the line holds a control or invisible character")
		default:
			err = read(entry, at)
		}
		if err != nil {
			problems = append(problems, at.Errorf(CodeBadEntry, "%w", err))
		}
	}
	return errors.Join(problems...)
}

// isInvisible finds what would make a rule name another user or topic than it seems to. The two joiners are
// part of how Persian and other languages are spelt.
func isInvisible(r rune) bool {
	return r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Join_Control, r)
}

func splitTrimmed(text, separator string, most int) []string {
	fields := strings.SplitN(text, separator, most)
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	return fields
}

// Anyone stands in a rule for every client, anonymous ones too.
const Anyone = "*"

// CheckName reports why a text cannot be the name of a user or a group. It does not repeat the text, which may
// be a secret in the wrong place.
func CheckName(name string) error {
	const longest = 256
	switch {
	case name == "" || name == Anyone:
		return errors.New("a name cannot be empty or " + Anyone)
	case len(name) > longest:
		return errors.New("a name cannot be longer than 256 bytes")
	case strings.ContainsAny(name, ":,#\t\"") || strings.ContainsFunc(name, isInvisible) || strings.ContainsRune(name, utf8.RuneError):
		return errors.New("a name must be in UTF-8, without a colon, comma, double quote, # or control character")
	case strings.ContainsAny(name, "“”„«»") || strings.IndexAny(name, "'‘’") == 0:
		return errors.New("a name cannot stand in quotation marks")
	case strings.ContainsAny(name, ";\u00a0\u202f"):
		return errors.New("a name cannot hold a semicolon or a no-break space; commas part the names of a list")
	case strings.TrimSpace(name) != name:
		return errors.New("a name cannot begin or end with a space")
	}
	return nil
}

// splitNames reads a list with commas.
func splitNames(list string, mayBeAnyone bool) (names []string, err error) {
	for _, name := range splitTrimmed(list, ",", -1) {
		if name == "" {
			continue
		}
		if err := CheckName(name); err != nil && (name != Anyone || !mayBeAnyone) {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
