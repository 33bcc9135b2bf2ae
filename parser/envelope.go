package parser

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// envelopePart is a part of an event that is not an attribute.
type envelopePart uint8

const (
	partID envelopePart = iota
	partTopic
	partTime
	partRecipient
	partPublisher
	partContentType
	partBody
	partBodyBase64
	notEnvelope
)

// envelopeNames are the parts' names. Outside XML they follow an "@".
var envelopeNames = [notEnvelope]string{"id", "topic", "time", "recipient", "publisher", "contentType", "body", "bodyBase64"}

// partNamed returns the part with the name, as equal compares names.
func partNamed(name string, equal func(a, b string) bool) envelopePart {
	for part := range notEnvelope {
		if equal(name, envelopeNames[part]) {
			return part
		}
	}
	return notEnvelope
}

// partOfKey returns the part that a key such as "@id" stands for.
func partOfKey(key string, equal func(a, b string) bool) envelopePart {
	if key == "" || key[0] != '@' {
		return notEnvelope
	}
	return partNamed(key[1:], equal)
}

func exactly(a, b string) bool { return a == b }

// envelope fills in an event's parts from text, each at most once.
type envelope struct {
	event *core.Event
	given [notEnvelope]bool
}

func (v *envelope) set(part envelopePart, text string) (err error) {
	slot := min(part, partBody)
	if v.given[slot] {
		return core.Errorf(core.CodeBadStructure, "the event's %s is given twice", envelopeNames[slot])
	}
	v.given[slot] = true
	switch e := v.event; part {
	case partID:
		e.ID = text
	case partTopic:
		e.Topic = text
	case partTime:
		if text = trimSpace(text); text != "" {
			e.Time, err = core.ParseTime(text)
		}
	case partRecipient:
		e.Recipient = text
	case partPublisher:
		e.Publisher = text
	case partContentType:
		e.ContentType = text
	case partBody:
		e.Body = bodyBytes(text)
	case partBodyBase64:
		e.Body, err = decodeBase64(text)
	}
	return err
}

// decodeBase64 reads the standard alphabet, with or without padding and white space.
func decodeBase64(text string) ([]byte, error) {
	if strings.ContainsAny(text, " \t\r\n") {
		text = strings.Join(strings.Fields(text), "")
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil, core.Errorf(core.CodeBadValue, "%s is not base64", core.Quote(text))
	}
	return decoded, nil
}

// appendEnvelope appends, through write, those of the id, topic, time, recipient and publisher that are set.
func appendEnvelope(dst []byte, e *core.Event, write func(dst []byte, name, text string) []byte) []byte {
	var stamp string
	if !e.Time.IsZero() {
		stamp = e.Time.UTC().Format(time.RFC3339Nano)
	}
	for part, text := range [...]string{partID: e.ID, partTopic: e.Topic, partTime: stamp, partRecipient: e.Recipient, partPublisher: e.Publisher} {
		if text != "" {
			dst = write(dst, envelopeNames[part], text)
		}
	}
	return dst
}

// inAttribute names the attribute in which a value is at fault.
func inAttribute(name string, err error) error {
	return core.Errorf(core.CodeOf(err), "attribute %s: %w", core.Quote(name), err)
}
