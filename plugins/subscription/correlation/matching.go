package correlation

import (
	"math/bits"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Which of a run's pieces stands for which child of <and> is a bipartite matching. Without references,
// augmenting paths settle it. References tie one choice to another, which takes a search.

// childSet has a bit for each child.
type childSet uint64

const mostChildren = 64

func firstChildren(n int) childSet { return 1<<n - 1 }

func (s childSet) first() int { return bits.TrailingZeros64(uint64(s)) }

func (s childSet) members() (children []int) {
	for ; s != 0; s &= s - 1 {
		children = append(children, s.first())
	}
	return children
}

// piece is the events of one match, with every child that matched just those.
type piece struct {
	fits     childSet
	readings []reading
}

// reading is a piece as one child's match, with that child's names and references.
type reading struct {
	child int
	match core.Match
}

func newPiece(offers []offer) piece {
	p := piece{readings: make([]reading, len(offers))}
	for i, o := range offers {
		p.fits |= 1 << o.child
		p.readings[i] = reading{o.child, o.Match}
	}
	return p
}

func (p piece) events() core.Match { return p.readings[0].match }

func (p piece) refers() bool {
	return slices.ContainsFunc(p.readings, func(r reading) bool { return r.match.Refers() })
}

func (p piece) size() int {
	const pieceSize, readingSize = 32, 72
	return pieceSize + readingSize*len(p.readings) + p.events().Size()
}

// matching gives pieces children of their own.
type matching struct {
	pieces       []piece
	free, passed childSet
	allowed      childSet
	holder       [mostChildren]uint8
	work         int
}

// canPlace reports whether every piece, but for those whose bits are set in placed, can have a child of its own.
func canPlace(b *core.Build, pieces []piece, placed uint64, allowed childSet) bool {
	m, ok := matching{pieces: pieces, free: allowed, allowed: allowed}, true
	for i := 0; i < len(pieces) && ok; i++ {
		m.passed = 0
		ok = placed&(1<<i) != 0 || m.place(i)
	}
	b.Spend(1 + m.work)
	return ok
}

// place finds the piece a free child, or one whose holder can move to another.
func (m *matching) place(i int) bool {
	m.work++
	fits := m.pieces[i].fits & m.allowed
	if free := fits & m.free; free != 0 {
		m.free &^= 1 << free.first()
		m.holder[free.first()] = uint8(i)
		return true
	}
	for fits&^m.passed != 0 {
		child := (fits &^ m.passed).first()
		m.passed |= 1 << child
		if m.place(int(m.holder[child])) {
			m.holder[child] = uint8(i)
			return true
		}
	}
	return false
}

// awaitedBy returns the children that the pieces can leave uncovered, references aside.
func awaitedBy(b *core.Build, pieces []piece, all childSet) childSet {
	var fitted childSet
	for _, p := range pieces {
		fitted |= p.fits
	}
	awaited := all &^ fitted
	if bits.OnesCount64(uint64(fitted)) == len(pieces) {
		return awaited
	}
	for rest := fitted; rest != 0; rest &= rest - 1 {
		if child := childSet(1) << rest.first(); canPlace(b, pieces, 0, all&^child) {
			awaited |= child
		}
	}
	return awaited
}

// assignment is a search that gives each child in turn the earliest piece that it can have.
type assignment struct {
	b      *core.Build
	pieces []piece
	count  int // of children
}

// assign returns the pieces as matches of different children, in the children's order, such that no reference
// fails. It returns nil if there is no way.
func assign(b *core.Build, pieces []piece, count int) []core.Match {
	return assignment{b, pieces, count}.from(0, 0, make([]core.Match, 0, len(pieces)))
}

func (a assignment) from(child int, placed uint64, chosen []core.Match) []core.Match {
	if len(chosen) == len(a.pieces) {
		return chosen
	}
	if !canPlace(a.b, a.pieces, placed, firstChildren(a.count)&^firstChildren(child)) {
		return nil
	}
	for i, p := range a.pieces {
		if placed&(1<<i) != 0 || p.fits&(1<<child) == 0 {
			continue
		}
		for _, r := range p.readings {
			if r.child != child || !a.agrees(r, chosen) {
				continue
			}
			if found := a.from(child+1, placed|1<<i, append(chosen, r.match)); found != nil {
				return found
			}
		}
	}
	return a.from(child+1, placed, chosen)
}

// agrees tests a reading's references. One to a name that an uncovered child may yet give has to wait.
func (a assignment) agrees(r reading, earlier []core.Match) bool {
	if !r.match.Refers() {
		return true
	}
	named := core.Join(earlier...)
	a.b.Spend(visitCost + len(named.Events))
	if len(earlier) < r.child {
		return r.match.MayFit(named)
	}
	return r.match.Fits(named)
}
