package window

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/espalier-pubsub/espalier/core"
)

// numberCost is what adding one number to totals costs, in the units of [core.Build.Spend].
const numberCost = 3

// totals is all that is kept of some matches of one key.
type totals struct {
	key     []core.Value // of the by attributes
	matches int64
	numbers []numbers // of each attribute that an aggregate reads
	keySize int
}

func (t totals) Size() int { return t.keySize + len(t.numbers)*int(unsafe.Sizeof(numbers{})) }

func (t *totals) merge(other totals) {
	t.matches += other.matches
	for i := range t.numbers {
		t.numbers[i].merge(&other.numbers[i])
	}
}

// numbers sums up the values of one attribute. Ints and floats are summed apart, so that ints stay exact.
type numbers struct {
	count           int64
	least, greatest core.Value
	ints            wideInt
	floats          compensatedSum
	hasFloats       bool
}

// add skips what is not a number.
func (n *numbers) add(v core.Value) {
	if i, isInt := v.Int(); isInt {
		n.ints.add(wideInt{i >> 63, uint64(i)})
		v = core.IntValue(i)
	} else if f, isNumber := v.Float(); isNumber && !math.IsNaN(f) {
		n.floats.add(f)
		v, n.hasFloats = core.FloatValue(f), true
	} else {
		return
	}
	n.widen(v, v)
	n.count++
}

func (n *numbers) merge(other *numbers) {
	if other.count == 0 {
		return
	}
	n.widen(other.least, other.greatest)
	n.count += other.count
	n.ints.add(other.ints)
	n.floats.add(other.floats.rounded)
	n.floats.lost += other.floats.lost
	n.hasFloats = n.hasFloats || other.hasFloats
}

func (n *numbers) widen(least, greatest core.Value) {
	if order, _ := least.Compare(n.least); n.count == 0 || order < 0 {
		n.least = least
	}
	if order, _ := greatest.Compare(n.greatest); n.count == 0 || order > 0 {
		n.greatest = greatest
	}
}

func (n *numbers) sum() core.Value {
	if !n.hasFloats && n.ints.fits() {
		return core.IntValue(int64(n.ints.low))
	}
	sum := n.floats
	sum.add(n.ints.float())
	return core.FloatValue(sum.value())
}

func (n *numbers) mean() core.Value {
	sum, _ := n.sum().Float()
	return core.FloatValue(sum / float64(n.count))
}

// wideInt has 128 bits, so whether a sum overflows does not depend on the order of its terms.
type wideInt struct {
	high int64
	low  uint64
}

func (w *wideInt) add(other wideInt) {
	low, carry := bits.Add64(w.low, other.low, 0)
	w.high, w.low = w.high+other.high+int64(carry), low
}

// fits reports whether w is an int64.
func (w *wideInt) fits() bool { return w.high == int64(w.low)>>63 }

func (w *wideInt) float() float64 {
	low := int64(w.low) // signed, or a small negative sum would be the difference of two huge floats
	return math.Ldexp(float64(w.high-low>>63), 64) + float64(low)
}

// compensatedSum is Neumaier's: it keeps what rounding loses, so a long window does not drift.
type compensatedSum struct{ rounded, lost float64 }

func (s *compensatedSum) add(f float64) {
	larger, smaller := s.rounded, f
	if math.Abs(larger) < math.Abs(smaller) {
		larger, smaller = smaller, larger
	}
	s.rounded += f
	s.lost += larger - s.rounded + smaller
}

func (s *compensatedSum) value() float64 {
	if math.IsInf(s.rounded, 0) {
		return s.rounded // what was lost is then NaN
	}
	return s.rounded + s.lost
}
