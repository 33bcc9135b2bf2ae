package correlation

import (
	"fmt"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Repeat is the operator <repeat>.
var Repeat = core.Operator{
	Tag:     "repeat",
	Doc:     "Emits its child's recent matches as one, at each match that finds enough of them.",
	Example: `<repeat min="5" within="1m" by="ip"><filter><EQ name="login" value="failed"/></filter></repeat>`,
	Params: core.Params{
		core.Int("min").Required().Positive().Doc("How many matches there must be, counting the newest."),
		core.Duration("within").Positive().Doc("A match counts while it is less than this old; without it, for ever."),
		ByParam,
	},
	Children: core.ExactlyOne,
	New:      newRepetition,
}

type repetition struct {
	b      *core.Build
	least  int
	within time.Duration
	by     By
	recent *core.Table[occurrence]
	key    []byte
}

// occurrence is a match with its number among those of its key. Matches leave oldest first, so the first and
// last numbers count them without a scan.
type occurrence struct {
	match  core.Match
	number int
}

func (o occurrence) Size() int { return o.match.Size() }

func newRepetition(b *core.Build) (core.Node, error) {
	by, err := ReadBy(b.Args)
	r := &repetition{b: b, least: b.Int("min"), within: b.Duration("within"), by: by, recent: core.NewTable[occurrence](b)}
	r.recent.Describe(func(e *core.Entry[occurrence]) string {
		m := e.Get().match
		return fmt.Sprintf("%sholds %s, recent match %d (%d needed)", by.Describe(m.Last()), ListEvents(m), r.place(e), r.least)
	})
	return func(children [][]core.Match) {
		slices.SortStableFunc(children[0], core.Match.Compare)
		for _, m := range children[0] {
			r.add(m)
		}
	}, err
}

// place counts the matches of a key up to and including e.
func (r *repetition) place(e *core.Entry[occurrence]) int {
	return e.Get().number - r.recent.First(e.Key()).Get().number + 1
}

func (r *repetition) add(m core.Match) {
	var hasKey bool
	if r.key, hasKey = r.by.AppendKey(r.key[:0], m.Last()); !hasKey {
		r.by.Ignore(r.b, m.Last())
		return
	}
	key, next := intern(r.recent, r.key), occurrence{match: m}
	if last := r.recent.Last(key); last != nil {
		next.number = last.Get().number + 1
	}
	e := r.recent.Add(key, next)
	if r.within > 0 {
		e.SetDeadline(m.End, r.within)
	}
	if count := r.place(e); count >= r.least {
		matches := make([]core.Match, 0, count)
		for each := range r.recent.Under(key) {
			matches = append(matches, each.Get().match)
			r.b.Spend(visitCost + len(each.Get().match.Events))
		}
		r.b.Emit(core.Join(matches...))
	}
}
