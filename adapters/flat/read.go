package flat

import (
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// copyLimits bound only the work of decoding an exact copy. The broker applies its own to the event.
var copyLimits = core.Limits{Depth: 1000, Attributes: 1 << 16}.OrDefaults()

// Read returns the message for a notification, with its attributes in the order of their names.
//
// A native client may publish a changed copy of one of ours. The digest in the mark then no longer fits, and it
// is read as a new event: it is no echo, and the exact copy, id and time in it are another's.
func (d Dialect) Read(attributes []core.Field) link.Message {
	e := &core.Event{}
	var mark, exact, stamp, body string
	ours := append(envelopeOf(e), envelopeText{Mark, &mark}, envelopeText{exactName, &exact}, envelopeText{timeName, &stamp}, envelopeText{bodyName, &body})
	for _, a := range attributes {
		switch i := slices.IndexFunc(ours, func(part envelopeText) bool { return part.name == a.Name }); {
		case a.Name == Loose:
		case i < 0:
			e.Fields = append(e.Fields, a)
		default:
			var ok bool
			if *ours[i].text, ok = contentOf(a.Value); !ok {
				return link.Message{Refused: fmt.Errorf("%s must be a string, not %s", a.Name, a.Value.Type())}
			}
		}
	}
	if body != "" {
		e.Body = []byte(body)
	}
	if stamp != "" {
		var err error
		if e.Time, err = time.Parse(time.RFC3339Nano, stamp); err != nil {
			return link.Message{Refused: fmt.Errorf("%s must be a time as in RFC 3339, not %s", timeName, core.Quote(stamp))}
		}
	}
	e.Fields = byName(e.Fields)
	if mark == "" {
		return link.Message{Event: e}
	}
	return d.restore(e, mark, exact)
}

func (d Dialect) restore(e *core.Event, mark, exact string) link.Message {
	original, sent := e.Fields, e.Fields
	if exact != "" {
		var err error
		if original, err = decodeCopy(exact); err != nil {
			return link.Message{Refused: fmt.Errorf("%s cannot be read: %w", exactName, err)}
		}
		sent = byName(d.flatten(original).attributes)
	}
	sum, mark, _ := strings.Cut(mark, " ")
	if sum != digest(e, sent) || !slices.EqualFunc(sent, e.Fields, survives) {
		e.ID, e.Time = "", time.Time{}
		return link.Message{Event: e}
	}
	e.Fields = original
	return link.Message{Event: e, Mark: mark}
}

func decodeCopy(text string) ([]core.Field, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	e, err := core.DecodeEvent(data, &copyLimits)
	if err != nil {
		return nil, err
	}
	return e.Fields, nil
}

func contentOf(v core.Value) (string, bool) {
	if b, ok := v.Bytes(); ok {
		return string(b), true
	}
	return v.Text()
}

func byName(fields []core.Field) []core.Field {
	slices.SortStableFunc(fields, func(a, b core.Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// drift is more than the share by which brokers that read decimals carelessly change a float.
const drift = 1e-14

// survives reports whether an attribute arrived as it was sent.
func survives(sent, got core.Field) bool {
	x, _ := sent.Value.Float()
	y, _ := got.Value.Float()
	floats := sent.Value.Type() == core.TypeFloat && got.Value.Type() == core.TypeFloat
	return sent.Name == got.Name && (sent.Value.Identical(got.Value) || floats && math.Abs(x-y) <= math.Abs(x)*drift)
}

// digest covers the envelope, the body and the flat attributes in any order. It shows changes, not forgeries.
func digest(e *core.Event, attributes []core.Field) string {
	whole := &core.Event{
		ID: e.ID, Time: e.Time, Topic: e.Topic, Publisher: e.Publisher, ContentType: e.ContentType, Body: e.Body,
		Fields: byName(slices.Clone(attributes)),
	}
	sum := fnv.New64a()
	sum.Write(core.AppendEvent(nil, whole))
	return strconv.FormatUint(sum.Sum64(), 36)
}
