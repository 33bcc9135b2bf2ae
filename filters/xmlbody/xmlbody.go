// Package xmlbody decides which bodies are XML, so that no component reads one that a schema would not check.
package xmlbody

import (
	"bytes"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// Has reports whether an event has a body that is declared as XML or, with no content type, begins as XML does.
func Has(e *core.Event) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(e.ContentType), ";")
	if mediaType = strings.TrimSpace(mediaType); mediaType != "" {
		return len(e.Body) > 0 && (strings.HasSuffix(mediaType, "/xml") || strings.HasSuffix(mediaType, "+xml"))
	}
	const marksAndBlanks = "\x00\t\n\r \xbb\xbf\xef\xfe\xff"
	start := e.Body
	for len(start) > 0 && strings.IndexByte(marksAndBlanks, start[0]) >= 0 {
		start = start[1:]
	}
	return bytes.HasPrefix(start, []byte("<"))
}
