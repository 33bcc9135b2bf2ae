//go:build libxml2

package libxml2

import (
	"bytes"
	"math"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// bundle is the files of a schema or a stylesheet.
type bundle struct {
	packed []byte            // as binding.h describes
	names  map[string]string // by their last segment

	windowsReference error // a likely cause, should the files not compile: libxml2's own words do not name it
}

var backslashedReference = regexp.MustCompile(`<(?:[\w.-]+:)?(?:include|import|redefine)\s[^>]*?(?:schemaLocation|href)\s*=\s*["']([^"'<>]*\\[^"'<>]*)`)

func bundleOf(main File, others []File) (bundle, error) {
	b := bundle{names: map[string]string{}}
	for _, f := range slices.Concat([]File{main}, others) {
		if earlier, taken := b.names[filepath.Base(f.Name)]; taken {
			return b, core.Errorf(core.CodeConflict, "references could not tell %s from %s, which has the same name", core.Quote(f.Name), core.Quote(earlier))
		}
		text, err := inUTF8(f.Name, f.Text)
		if err != nil {
			return b, err
		}
		if found := backslashedReference.FindSubmatchIndex(text); found != nil && b.windowsReference == nil {
			at := core.Position{File: f.Name, Line: 1 + bytes.Count(text[:found[2]], []byte("\n"))}
			b.windowsReference = at.Errorf(core.CodeSyntax, "the reference %s is a Windows path; write it with /", core.Quote(string(text[found[2]:found[3]])))
		}
		path, err := filepath.Abs(f.Name) // so that references by way of other folders lead back to one URL
		if err != nil {
			return b, err
		}
		location := url.URL{Path: filepath.ToSlash(path)}
		b.names[filepath.Base(f.Name)] = f.Name
		b.packed = append(append(append(b.packed, location.EscapedPath()+"\x00"...), text...), 0)
	}
	if len(b.packed) > math.MaxInt32 {
		return b, errTooLong
	}
	return b, nil
}

var errTooLong = core.Errorf(core.CodeTooLarge, "libxml2 reads at most 2 GiB")

func (b bundle) nameOf(segment string) string {
	if plain, err := url.PathUnescape(segment); err == nil {
		segment = plain
	}
	return b.names[segment]
}

// inUTF8 keeps libxml2 from choosing an encoding: it would load a converter for any name that a publisher gave.
func inUTF8(name string, text []byte) ([]byte, error) {
	text, err := parser.UTF8(name, text)
	switch zero := bytes.IndexByte(text, 0); {
	case err != nil:
		return nil, err
	case zero >= 0:
		at := core.Position{File: name, Line: 1 + bytes.Count(text[:zero], []byte("\n"))}
		return nil, at.Errorf(core.CodeSyntax, "XML cannot hold a zero byte")
	case len(text) > math.MaxInt32:
		return nil, errTooLong
	case len(text) == 0:
		return nil, core.Position{File: name, Line: 1}.Errorf(core.CodeSyntax, "the document is empty")
	}
	return text, nil
}
