package siena

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/core"
)

// largestPacket is the size of a Siena server's buffer.
const largestPacket = 65536

// packet is a header and, if it has one, an event or a filter.
type packet struct {
	method, id, to, handler string
	ttl                     int
	event                   []core.Field // not nil if there is one
	filter                  filter       // likewise
}

var dialect = flat.Dialect{InName: inName, Carry: carry}

func inName(c byte, first bool) bool {
	return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' || !first && strings.IndexByte("0123456789$./", c) >= 0
}

func carry(v core.Value) (core.Value, bool) {
	const smallest, largest = 1e-290, 1e290 // beyond which Siena's powers of ten lose digits or overflow
	if b, ok := v.Bytes(); ok {
		return stringOrBytes(b), !utf8.Valid(b)
	}
	if n, _ := v.Int(); n == math.MinInt64 { // which Siena writes as -(
		return core.StringValue(v.String()), false
	}
	if v.Type() != core.TypeFloat {
		return v, true
	}
	x, _ := v.Float()
	if size := math.Abs(x); x != 0 && !(size > smallest && size < largest) {
		return core.StringValue(v.String()), false
	}
	return v, readsExactly(x)
}

// stringOrBytes chooses a type for what Siena has only one type for.
func stringOrBytes(b []byte) core.Value {
	if utf8.Valid(b) {
		return core.StringValue(string(b))
	}
	return core.BytesValue(b)
}

// readsExactly reports whether a float survives Siena, which adds the fraction's quotient to the whole part. Outside
// the range where Java writes no exponent, a power of ten comes into it too.
func readsExactly(x float64) bool {
	size := math.Abs(x)
	whole, fraction, _ := strings.Cut(formatFloat(size), ".")
	w, _ := strconv.ParseInt(whole, 10, 64)
	f, err := strconv.ParseInt(fraction, 10, 64)
	return x == 0 || err == nil && size >= 1e-3 && size < 1e7 && float64(w)+float64(f)/math.Pow10(len(fraction)) == size
}

// formatFloat keeps the digits on each side of the point within an int64, as Siena reads them, and writes no +.
func formatFloat(x float64) string {
	const mostDigits = 18
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
	exponent := ""
	if len(whole) > mostDigits || len(fraction) > mostDigits {
		mantissa, power, _ := strings.Cut(strconv.FormatFloat(x, 'E', -1, 64), "E")
		whole, fraction, _ = strings.Cut(mantissa, ".")
		exponent = "E" + strings.TrimPrefix(power, "+")
	}
	if fraction == "" {
		fraction = "0"
	}
	return whole + "." + fraction + exponent
}

func appendValue(dst []byte, v core.Value) []byte {
	switch v.Type() {
	case core.TypeString:
		return appendString(dst, v.String())
	case core.TypeBytes:
		b, _ := v.Bytes()
		return appendString(dst, string(b))
	case core.TypeFloat:
		x, _ := v.Float()
		return append(dst, formatFloat(x)...)
	}
	return append(dst, v.String()...)
}

// Siena's escapes by letter, and the bytes that they stand for.
const escapeLetters, escapedBytes = `abtnvfr"\`, "\a\b\t\n\v\f\r\"\\"

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(s) {
		if i := strings.IndexByte(escapedBytes, c); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else if c < ' ' || c > '~' {
			dst = append(dst, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func (p packet) encode() []byte {
	dst := fmt.Appendf(nil, "senp{version=1 method=%q ttl=%d", p.method, p.ttl)
	for _, header := range [][2]string{{" id=", p.id}, {" to=", p.to}, {" handler=", p.handler}} {
		if header[1] != "" {
			dst = appendString(append(dst, header[0]...), header[1])
		}
	}
	dst = append(dst, '}')
	if p.event != nil {
		dst = append(dst, " event{"...)
		for _, a := range p.event {
			dst = appendValue(append(dst, " "+a.Name+"="...), a.Value)
		}
		dst = append(dst, '}')
	}
	if p.filter != nil {
		dst = append(dst, " "+p.filter.String()...)
	}
	return dst
}

// fits reports whether the server can pass an encoded packet on, with another header and floats spelt its own way.
func (p packet) fits(size int) bool {
	const headerRoom, floatRoom = 512, 24
	for _, a := range p.event {
		if a.Value.Type() == core.TypeFloat {
			size += floatRoom
		}
	}
	return size+headerRoom <= largestPacket
}
