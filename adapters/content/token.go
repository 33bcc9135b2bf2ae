package content

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/espalier-pubsub/espalier/core"
)

// token is a hash of a family and a value. Its lowest six bits come from the family alone.
type token uint64

// familyBit lets a node skip the tokens of families that it has no branch for.
func (t token) familyBit() uint64 { return 1 << (t & 63) }

// mark is a token's place in the bit set of a [reading]. Every reading has the mark 0.
type mark uint16

const markBits = 13

func (t token) mark() mark { return mark(t >> (64 - markBits)) }

func (f *family) token(hash uint64) token {
	const spread = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio
	return token((hash+f.serial)*spread&^63 | f.serial&63)
}

func (f *family) textToken(text string) token { return f.token(xxhash.Sum64String(text)) }

// appendValueTokens appends one token, or rarely two, so that equal values have one in common. Text counts as
// the number or bool that it reads as, which spares the usual untyped operand a place under each.
func (f *family) appendValueTokens(tokens []token, v core.Value) []token {
	if text, isText := v.Text(); isText {
		untyped := v
		if v.Type() == core.TypeString {
			untyped = core.UntypedValue(text)
		}
		number, isNumber := untyped.Float()
		if _, isBool := untyped.Bool(); !isNumber && !isBool {
			return append(tokens, f.textToken(text))
		}
		// Serial numbers of twenty digits differ as text, though thousands of them round to one float.
		if math.Abs(number) >= 1<<63 {
			if tokens = append(tokens, f.textToken(text)); v.Type() == core.TypeString {
				return tokens
			}
		}
		v = untyped
	}
	var key [32]byte
	return append(tokens, f.token(xxhash.Sum64(v.AppendKey(key[:0]))))
}

func sortedSet(tokens []token) []token {
	slices.Sort(tokens)
	return slices.Compact(tokens)
}
