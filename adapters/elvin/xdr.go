package elvin

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/core"
)

// The packets that a client without quenching meets, by the specification's names.
const (
	nack          = 48
	connRqst      = 49
	connRply      = 50
	disconnRqst   = 51
	disconnRply   = 52
	disconn       = 53
	notifyEmit    = 56
	notifyDeliver = 57
	subAddRqst    = 58
	subModRqst    = 59
	subDelRqst    = 60
	subRply       = 61
	dropWarn      = 62
	testConn      = 63
	confConn      = 64
)

const (
	typeInt32 = 1 + iota
	typeInt64
	typeReal64
	typeString
	typeOpaque
)

// largestPacket is the most that is sent or read, whatever the router allows.
const largestPacket = 2 << 20

var dialect = flat.Dialect{InName: inName, Carry: carry}

// inName keeps a leading @ out of names, where it would stand for a part of the envelope.
func inName(c byte, first bool) bool { return ' ' <= c && c <= '~' && (c != '@' || !first) }

func carry(v core.Value) (core.Value, bool) {
	switch truth, isBool := v.Bool(); {
	case truth:
		return core.IntValue(1), false
	case isBool:
		return core.IntValue(0), false
	case v.Type() == core.TypeString && strings.Contains(v.String(), "\x00"):
		return core.BytesValue([]byte(v.String())), false
	}
	return v, true
}

// frame is a packet that is being written, after room for its length.
type frame []byte

func newFrame(kind uint32) frame { return make(frame, 4, 64).word(kind) }

func (f frame) word(n uint32) frame { return binary.BigEndian.AppendUint32(f, n) }

func (f frame) hyper(n uint64) frame { return binary.BigEndian.AppendUint64(f, n) }

func (f frame) text(s string) frame {
	return append(append(f.word(uint32(len(s))), s...), make([]byte, -len(s)&3)...)
}

// insecure ends a packet with "insecure is fine" and with sets of keys, all empty.
func (f frame) insecure(keySets int) frame { return append(f.word(1), make([]byte, 4*keySets)...) }

// value writes an int in 32 bits if it fits, as native clients mostly expect.
func (f frame) value(v core.Value) frame {
	if n, ok := v.Int(); ok && n == int64(int32(n)) {
		return f.word(typeInt32).word(uint32(n))
	} else if ok {
		return f.word(typeInt64).hyper(uint64(n))
	}
	if x, ok := v.Float(); ok {
		return f.word(typeReal64).hyper(math.Float64bits(x))
	}
	if b, ok := v.Bytes(); ok {
		return f.word(typeOpaque).text(string(b))
	}
	return f.word(typeString).text(v.String())
}

func (f frame) attributes(attributes []core.Field) frame {
	f = f.word(uint32(len(attributes)))
	for _, a := range attributes {
		f = f.text(a.Name).value(a.Value)
	}
	return f
}

func (f frame) sealed() []byte {
	binary.BigEndian.PutUint32(f, uint32(len(f)-4))
	return f
}

// packet is one that is being read. After its first fault it gives only zeros.
type packet struct {
	kind  uint32
	data  []byte
	at    int
	fault error
}

// readPacket skips a packet that is too long, and returns it with that as its fault.
func readPacket(r io.Reader) (*packet, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size < 4 {
		return nil, fmt.Errorf("a packet of %d bytes is too short to be Elvin's", size)
	}
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	p := &packet{kind: binary.BigEndian.Uint32(header[:])}
	if size > largestPacket {
		p.fault = core.Errorf(core.CodeTooLarge, "a packet of %d bytes is over the limit of %d", size, largestPacket)
		if p.kind != notifyDeliver {
			return nil, fmt.Errorf("%w: is this an Elvin router?", p.fault)
		}
		_, err := io.CopyN(io.Discard, r, size-4)
		return p, err
	}
	p.data = make([]byte, size-4)
	_, err := io.ReadFull(r, p.data)
	return p, err
}

func (p *packet) fail(format string, args ...any) {
	if p.fault == nil {
		p.fault = fmt.Errorf("at byte %d of a packet of type %d: %s", p.at+4, p.kind, fmt.Sprintf(format, args...))
	}
}

func (p *packet) take(count uint64) []byte {
	if count > uint64(len(p.data)-p.at) {
		p.fail("it ends too soon")
	}
	if p.fault != nil {
		return nil
	}
	p.at += int(count)
	return p.data[p.at-int(count) : p.at]
}

func (p *packet) word() uint32 {
	if b := p.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (p *packet) hyper() uint64 { return uint64(p.word())<<32 | uint64(p.word()) }

func (p *packet) opaque() []byte {
	size := uint64(p.word())
	b := p.take(size)
	p.take(-size & 3)
	return b
}

func (p *packet) text() string {
	b := p.opaque()
	if !utf8.Valid(b) {
		p.fail("the string before it is not UTF-8")
	}
	return string(b)
}

func (p *packet) value() core.Value {
	switch code := p.word(); code {
	case typeInt32:
		return core.IntValue(int64(int32(p.word())))
	case typeInt64:
		return core.IntValue(int64(p.hyper()))
	case typeReal64:
		return core.FloatValue(math.Float64frombits(p.hyper()))
	case typeString:
		return core.StringValue(p.text())
	case typeOpaque:
		return core.BytesValue(p.opaque())
	default:
		p.fail("no value has the type %d", code)
		return core.Value{}
	}
}

func (p *packet) attributes() (attributes []core.Field) {
	for count := p.word(); count > 0 && p.fault == nil; count-- {
		attributes = append(attributes, core.Field{Name: p.text(), Value: p.value()})
	}
	return attributes
}

// refusal reads the rest of a Nack, whose message has %1, %2 and so on for the values that follow it.
func (p *packet) refusal() (code uint32, message string) {
	const mostValues = 9
	code, message = p.word(), p.text()
	var pairs []string
	for i := range min(p.word(), mostValues) {
		pairs = append(pairs, fmt.Sprint("%", i+1), fmt.Sprintf("%.60s", p.value().String()))
	}
	return code, fmt.Sprintf("%.300q (error %d)", strings.NewReplacer(pairs...).Replace(fmt.Sprintf("%.300s", message)), code)
}
