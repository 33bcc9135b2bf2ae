package core

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"time"
	"unsafe"
)

// The binary form of an event keeps every type and the nesting. It is a byte of flags for the parts that
// are present, those parts in the order of the flags, and the fields. Text is a varint length and bytes;
// a time is varint seconds and nanoseconds; fields are a count, then a name and a value each; a value is
// its Type in one byte, then its content.
const (
	hasID = 1 << iota
	hasTopic
	hasRecipient
	hasPublisher
	hasContentType
	hasBody
	hasTime
)

// AppendEvent appends the binary form of e's envelope, attributes and body.
func AppendEvent(dst []byte, e *Event) []byte {
	flagsAt := len(dst)
	dst = append(dst, 0)
	for i, text := range [...]*string{&e.ID, &e.Topic, &e.Recipient, &e.Publisher, &e.ContentType} {
		if *text != "" {
			dst[flagsAt] |= hasID << i
			dst = appendText(dst, *text)
		}
	}
	if e.Body != nil {
		dst[flagsAt] |= hasBody
		dst = appendText(dst, e.Body)
	}
	if !e.Time.IsZero() {
		dst[flagsAt] |= hasTime
		dst = appendTime(dst, e.Time)
	}
	return appendFields(dst, e.Fields)
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendTime(dst []byte, t time.Time) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, t.Unix()), uint64(t.Nanosecond()))
}

func appendFields(dst []byte, fields []Field) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for i := range fields {
		dst = appendValue(appendText(dst, fields[i].Name), fields[i].Value)
	}
	return dst
}

func appendValue(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.typ))
	switch v.typ {
	case TypeString, TypeUntyped, TypeBytes:
		dst = appendText(dst, v.raw())
	case TypeInt, TypeBool:
		dst = binary.AppendVarint(dst, int64(v.bits))
	case TypeFloat:
		dst = binary.LittleEndian.AppendUint64(dst, v.bits)
	case TypeRecord:
		dst = appendFields(dst, v.Fields())
	case TypeList:
		dst = binary.AppendUvarint(dst, uint64(v.length))
		for _, item := range v.Items() {
			dst = appendValue(dst, item)
		}
	}
	return dst
}

// DecodeEvent reads exactly one event in the form that [AppendEvent] writes. It copies data once, and
// bounds its work by the limits' Depth and Attributes.
func DecodeEvent(data []byte, limits *Limits) (*Event, error) {
	d := newDecoder(data, limits)
	e := d.event(nil)
	if err := d.finish(); err != nil {
		return nil, err
	}
	return e, nil
}

// DecodeEventInto is [DecodeEvent] for a reader that keeps no event. It overwrites e and its Fields, and the
// Body is part of data. Names and values are copied, and may be kept.
func DecodeEventInto(e *Event, data []byte, limits *Limits) error {
	d := decoder{data: data, limits: limits}
	flags := d.uvarint()
	for range bits.OnesCount64(flags & (hasBody - 1)) {
		d.take(d.uvarint())
	}
	before, body := d.at, []byte(nil)
	if flags&hasBody != 0 {
		body = d.take(d.uvarint())
	}
	if d.err != nil {
		return d.err
	}
	d.data = append(append(make([]byte, 0, before+int(d.left())), data[:before]...), data[d.at:]...)
	d.data[0], d.at = d.data[0]&^hasBody, 0
	d.event(e).Body = body
	return d.finish()
}

// decoder reads the binary form. After a fault it returns zero values, so callers check once, at the end.
type decoder struct {
	data   []byte
	at     int // an offset, since moving a slice along would pass the collector's write barrier each time
	limits *Limits
	leaves int
	err    error
}

func newDecoder(data []byte, limits *Limits) decoder {
	own := make([]byte, len(data))
	copy(own, data)
	return decoder{data: own, limits: limits}
}

func (d *decoder) left() uint64 { return uint64(len(d.data) - d.at) }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.at = len(d.data)
}

func (d *decoder) malformed() {
	d.fail(Errorf(CodeSyntax, "the binary data is cut short or malformed"))
}

func (d *decoder) finish() error {
	if d.left() > 0 {
		d.malformed()
	}
	return d.err
}

func (d *decoder) take(n uint64) []byte {
	if n > d.left() {
		d.malformed()
		return nil
	}
	start := d.at
	d.at += int(n)
	return d.data[start:d.at:d.at]
}

func (d *decoder) uvarint() uint64 {
	if d.at < len(d.data) && d.data[d.at] < 0x80 {
		d.at++
		return uint64(d.data[d.at-1])
	}
	n, width := binary.Uvarint(d.data[d.at:])
	if width <= 0 {
		d.malformed()
		return 0
	}
	d.at += width
	return n
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// text shares the decoder's private copy, which nothing writes to.
func (d *decoder) text() string {
	b := d.take(d.uvarint())
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func (d *decoder) time() time.Time { return time.Unix(d.varint(), int64(d.uvarint()%1e9)).UTC() }

// count reads a number of items that take at least a byte each.
func (d *decoder) count() int {
	n := d.uvarint()
	if n > d.left() {
		d.malformed()
		return 0
	}
	return int(n)
}

// members reads the size of a record or list, and charges it before anything is allocated for it.
func (d *decoder) members(depth int) int {
	n := d.count()
	d.leaves += max(n-1, 0)
	switch { // a limit that seems passed may be zero, which stands for its default
	case d.leaves >= d.limits.Attributes && d.leaves >= d.limits.OrDefaults().Attributes:
		d.fail(d.limits.TooManyAttributes())
	case n > 0 && depth > d.limits.Depth && depth > d.limits.OrDefaults().Depth:
		d.fail(d.limits.TooDeep())
	default:
		return n
	}
	return 0
}

// event overwrites e, or makes a new one if that is nil.
func (d *decoder) event(e *Event) *Event {
	flags := d.uvarint()
	if flags >= hasTime<<1 {
		d.malformed()
	}
	id, topic, recipient := d.textIf(flags&hasID), d.textIf(flags&hasTopic), d.textIf(flags&hasRecipient)
	publisher, contentType := d.textIf(flags&hasPublisher), d.textIf(flags&hasContentType)
	var body []byte
	if flags&hasBody != 0 {
		body = d.take(d.uvarint())
	}
	var at time.Time
	if flags&hasTime != 0 {
		at = d.time()
	}
	if fields := d.members(1); e == nil {
		e = newEvent(fields)
	} else {
		*e = Event{Fields: slices.Grow(e.Fields[:0], fields)[:fields]}
	}
	e.self[0] = e
	e.ID, e.Topic, e.Recipient, e.Publisher, e.ContentType, e.Body, e.Time = id, topic, recipient, publisher, contentType, body, at
	d.fill(e.Fields, 1)
	return e
}

func (d *decoder) textIf(flag uint64) string {
	if flag == 0 {
		return ""
	}
	return d.text()
}

// newEvent returns an event with room for its fields, in one allocation if they are few.
func newEvent(fields int) (e *Event) {
	switch {
	case fields <= 2:
		both := new(struct {
			Event
			room [2]Field
		})
		e, both.Fields = &both.Event, both.room[:fields:fields]
	case fields <= 5:
		both := new(struct {
			Event
			room [5]Field
		})
		e, both.Fields = &both.Event, both.room[:fields:fields]
	default:
		e = &Event{Fields: make([]Field, fields)}
	}
	return e
}

func (d *decoder) fields(depth int) []Field {
	fields := make([]Field, d.members(depth))
	d.fill(fields, depth)
	return fields
}

func (d *decoder) fill(fields []Field, depth int) {
	for i := 0; i < len(fields) && d.err == nil; i++ {
		fields[i].Name = d.text()
		fields[i].Value = d.value(depth)
	}
}

func (d *decoder) value(depth int) Value {
	switch typ := Type(min(d.uvarint(), 255)); typ {
	case TypeAbsent, TypeNull:
		return Value{form: form{typ: typ}}
	case TypeString, TypeBytes:
		return textValue(typ, d.text())
	case TypeUntyped:
		return UntypedValue(d.text())
	case TypeInt:
		return IntValue(d.varint())
	case TypeBool:
		return BoolValue(d.varint() != 0)
	case TypeFloat:
		if b := d.take(8); b != nil {
			return bitsValue(typ, binary.LittleEndian.Uint64(b))
		}
	case TypeRecord:
		return RecordValue(d.fields(depth + 1)...)
	case TypeList:
		items := make([]Value, d.members(depth+1))
		for i := 0; i < len(items) && d.err == nil; i++ {
			items[i] = d.value(depth + 1)
		}
		return ListValue(items...)
	}
	d.malformed()
	return Value{}
}
