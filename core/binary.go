package core

import (
	"encoding/binary"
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
	for i, text := range [...]string{e.ID, e.Topic, e.Recipient, e.Publisher, e.ContentType} {
		if text != "" {
			dst[flagsAt] |= hasID << i
			dst = appendText(dst, text)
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
	e := d.event()
	if err := d.finish(); err != nil {
		return nil, err
	}
	return e, nil
}

// decoder reads the binary form. After a fault it returns zero values, so callers check once, at the end.
type decoder struct {
	rest   []byte
	limits *Limits
	leaves int
	err    error
}

func newDecoder(data []byte, limits *Limits) decoder {
	own := make([]byte, len(data))
	copy(own, data)
	return decoder{rest: own, limits: limits}
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}

func (d *decoder) malformed() {
	d.fail(Errorf(CodeSyntax, "the binary data is cut short or malformed"))
}

func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		d.malformed()
	}
	return d.err
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.malformed()
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) uvarint() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.malformed()
		return 0
	}
	d.rest = d.rest[width:]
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
	if n > uint64(len(d.rest)) {
		d.malformed()
		return 0
	}
	return int(n)
}

// members reads the size of a record or list, and charges it before anything is allocated for it.
func (d *decoder) members(depth int) int {
	n := d.count()
	d.leaves += max(n-1, 0)
	switch {
	case d.leaves >= d.limits.Attributes:
		d.fail(d.limits.TooManyAttributes())
	case n > 0 && depth > d.limits.Depth:
		d.fail(d.limits.TooDeep())
	default:
		return n
	}
	return 0
}

func (d *decoder) event() *Event {
	e, flags := new(Event), d.uvarint()
	if flags >= hasTime<<1 {
		d.malformed()
	}
	for i, text := range [...]*string{&e.ID, &e.Topic, &e.Recipient, &e.Publisher, &e.ContentType} {
		if flags&(hasID<<i) != 0 {
			*text = d.text()
		}
	}
	if flags&hasBody != 0 {
		e.Body = d.take(d.uvarint())
	}
	if flags&hasTime != 0 {
		e.Time = d.time()
	}
	e.Fields = d.fields(1)
	return e
}

func (d *decoder) fields(depth int) []Field {
	fields := make([]Field, d.members(depth))
	for i := 0; i < len(fields) && d.err == nil; i++ {
		fields[i].Name = d.text()
		fields[i].Value = d.value(depth)
	}
	return fields
}

func (d *decoder) value(depth int) Value {
	switch typ := Type(min(d.uvarint(), 255)); typ {
	case TypeAbsent, TypeNull:
		return Value{typ: typ}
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
			return Value{typ: typ, reads: typ, bits: binary.LittleEndian.Uint64(b)}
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
