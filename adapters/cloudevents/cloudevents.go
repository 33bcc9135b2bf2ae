// Package cloudevents reads and writes CloudEvents 1.0: the JSON format, and the structured, batched and binary
// modes of the HTTP binding.
//
// A CloudEvent's id, source, type and time become the envelope's id, publisher, topic and time. Its context is kept
// in the record @ce, from which it is written again. Data that is a JSON object becomes the event's attributes and
// nothing else, so that what a filter removes is gone; any other data becomes the body.
package cloudevents

import (
	"io"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	mediaFamily    = "application/cloudevents"
	structuredType = mediaFamily + "+json"
	batchType      = mediaFamily + "-batch+json"
)

// Codec claims only input that says, by its content type or its headers, that it is CloudEvents.
var Codec = core.Codec{
	Name:    "cloudevents",
	Doc:     "Reads CloudEvents 1.0 in the structured, batched and binary modes of HTTP, and writes them where a request has ?format=cloudevents.",
	Example: `<codec use="cloudevents"/>`,
	New: func(*core.Setup) (core.Format, error) {
		return core.Format{Claims: claims, Read: read, MediaType: structuredType, Append: appendStructured}, nil
	},
}

// claims takes a request that has any of the required headers, so that one which lacks another is told so.
func claims(in core.Input, _ []byte) bool {
	h := in.Headers
	return isEnvelopeType(in.ContentType) || h["Ce-Specversion"] != nil || h["Ce-Id"] != nil || h["Ce-Source"] != nil || h["Ce-Type"] != nil
}

func read(r io.Reader, in core.Input) core.EventReader {
	if in.Limits = in.Limits.OrDefaults(); isEnvelopeType(in.ContentType) {
		return newStructuredReader(r, in)
	}
	return &binaryReader{body: r, in: in}
}

func isEnvelopeType(contentType string) bool {
	return len(contentType) >= len(mediaFamily) && strings.EqualFold(contentType[:len(mediaFamily)], mediaFamily)
}

// essence returns a media type in lower case, without its parameters.
func essence(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func hasSyntax(contentType, syntax string) bool {
	name := essence(contentType)
	return strings.HasSuffix(name, "/"+syntax) || strings.HasSuffix(name, "+"+syntax)
}
