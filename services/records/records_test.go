package records_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/records"
)

var notes = core.Service{
	Name: "notes", Params: core.Params{records.MemoryParam}, Rules: records.AfterLedger,
	New: func(s *core.Setup) (any, error) {
		previous, _ := core.Find[*records.Table](s.Broker())
		return records.Open(s, "notes", previous), nil
	},
}

const stored = `<services><service use="notes"/><service use="ledger"/></services>`

func change(b *core.Broker, f func(*records.Table, *records.Edit) error) error {
	return b.Update(context.Background(), func(tx *core.Tx) error {
		table, _ := core.Find[*records.Table](b)
		edit := table.Edit()
		defer edit.Discard()
		if err := errors.Join(f(table, edit), edit.Overflow()); err != nil {
			return err
		}
		edit.Commit(tx)
		return nil
	})
}

func put(b *core.Broker, key, text string) error {
	return change(b, func(_ *records.Table, e *records.Edit) error { e.Put(key, core.StringValue(text)); return nil })
}

func contents(t ct.T, b *core.Broker, prefix, after string) (keys []string, values map[string]core.Value) {
	values = map[string]core.Value{}
	ct.Must(t, change(b, func(table *records.Table, _ *records.Edit) error {
		for key, v := range table.Under(prefix, after) {
			keys, values[key] = append(keys, key), v
		}
		return nil
	}))
	return keys, values
}

func keysOf(t ct.T, b *core.Broker) string {
	keys, _ := contents(t, b, "", "")
	return strings.Join(keys, " ")
}

func TestATableFollowsAMapThroughFailuresAndRestarts(t *testing.T) {
	values := []core.Value{
		{}, core.NullValue(), core.IntValue(1 << 62), core.UntypedValue("007"), core.StringValue(""), core.BytesValue([]byte{0, 255}),
		core.RecordValue(core.Field{Name: "a", Value: core.ListValue(core.BoolValue(true), core.FloatValue(1.5))}),
	}
	keys := rapid.StringMatching(`[ab\x00]{1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		failing, model := false, map[string]core.Value{}
		ledger := &coretest.Ledger{BeforeCommit: func([]core.Write) error {
			if failing {
				return errors.New("the disk is full")
			}
			return nil
		}}
		start := func() *core.Broker {
			b, err := core.Start(t.Context(), core.Select(content.Dispatcher, notes, ledger.Service()), core.Options{Logger: quiet})
			ct.Must(t, err)
			return b
		}
		b := start()
		defer func() { ct.Must(t, b.Close(context.Background())) }()
		for range 12 {
			outcome := rapid.SampledFrom([]string{"kept", "kept", "refused", "unwritten", "restart"}).Draw(t, "outcome")
			writes := rapid.MapOfN(keys, rapid.SampledFrom(values), 1, 4).Draw(t, "writes")
			failing = outcome == "unwritten"
			err := change(b, func(_ *records.Table, e *records.Edit) error {
				for key, v := range writes {
					e.Put(key, core.IntValue(-1))
					e.Put(key, v)
				}
				return map[string]error{"refused": errors.New("no")}[outcome]
			})
			ct.Equal(t, err != nil, failing || outcome == "refused")
			if err == nil {
				maps.Copy(model, writes)
				maps.DeleteFunc(model, func(_ string, v core.Value) bool { return v.Type() == core.TypeAbsent })
			}
			if outcome == "restart" {
				size := sizeOf(b)
				ct.Must(t, b.Close(t.Context()))
				b = start()
				ct.Equal(t, sizeOf(b), size)
			}
			_, got := contents(t, b, "", "")
			ct.Equal(t, maps.EqualFunc(got, model, core.Value.Identical), true)
			ct.Equal(t, sizeOf(b) == 0, len(model) == 0)

			prefix, after := rapid.StringMatching(`[ab]?`).Draw(t, "prefix"), rapid.StringMatching(`[ab]{0,2}`).Draw(t, "after")
			var want []string
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if rest, ok := strings.CutPrefix(key, prefix); ok && (after == "" || rest > after) {
					want = append(want, rest)
				}
			}
			under, _ := contents(t, b, prefix, after)
			ct.Equal(t, fmt.Sprintf("%q", under), fmt.Sprintf("%q", want))
		}
	})
}

var quiet = slog.New(slog.DiscardHandler)

func sizeOf(b *core.Broker) float64 {
	all := b.Metrics()
	return all[slices.IndexFunc(all, func(m core.Metric) bool { return strings.HasSuffix(m.Name, "notes_bytes") })].Value
}

func TestAFullTableRefusesGrowthButMayShrink(t *testing.T) {
	rig := ct.Start(t, `<services><service use="notes" memory="1KiB"/></services>`, notes)
	ct.Must(t, put(rig.Broker(), "a", strings.Repeat("x", 900)))
	ct.Refused(t, put(rig.Broker(), "b", strings.Repeat("x", 100)), core.CodeOverflow, "1KiB", `<service use="notes" memory>`)

	ct.Must(t, rig.Change(`<services><service use="notes" memory="100"/></services>`))
	ct.Must(t, put(rig.Broker(), "a", strings.Repeat("x", 500)))
	ct.Refused(t, put(rig.Broker(), "b", ""), core.CodeOverflow)
	ct.Equal(t, keysOf(t, rig.Broker()), "a")
}

func TestContentsMoveToAStoreThatIsAddedLive(t *testing.T) {
	committed := make(chan struct{}, 1)
	ledger := &coretest.Ledger{BeforeCommit: func([]core.Write) error { committed <- struct{}{}; return nil }}
	rig := ct.Start(t, `<services><service use="notes"/></services>`, notes, ledger.Service())
	ct.Must(t, put(rig.Broker(), "early", "x"))
	ct.Must(t, rig.Change(stored))
	<-committed
	ct.Equal(t, keysOf(t, rig.Broker()), "early")
	ct.Equal(t, keysOf(t, ct.Start(t, stored, notes, ledger.Service()).Broker()), "early")

	other := ct.Start(t, `<services><service use="notes"/></services>`, notes, ledger.Service())
	ct.Must(t, put(other.Broker(), "rival", "x"))
	ct.Refused(t, other.Change(stored), core.CodeUnavailable, "only a restart can load")
	ct.Equal(t, keysOf(t, other.Broker()), "rival")
}

func TestADamagedRecordStopsTheStartByName(t *testing.T) {
	for _, damage := range [][]byte{{0xff, 0xff}, core.AppendEvent(nil, &core.Event{})} {
		ledger := new(coretest.Ledger)
		ct.Must(t, ledger.Commit([]core.Write{{Key: []byte("records/notes/a"), Value: damage}}))
		_, err := config.Start(t.Context(), ct.File, ct.Document(stored), ct.Registry(t, notes, ledger.Service()), config.Options{})
		ct.Refused(t, err, core.CodeUnavailable, `"records/notes/a" cannot be read`)
	}
}

func TestAStoreThatIsSelectedTooLateIsReported(t *testing.T) {
	disk := new(coretest.Ledger).Service()
	disk.Name = "disk"
	late := ct.Start(t, `<services><service use="notes"/><service use="disk"/></services>`, notes, disk)
	ct.Says(t, late.Log.String(), "its contents are not stored")
	early := ct.Start(t, `<services><service use="disk"/><service use="notes"/></services>`, notes, disk)
	ct.Equal(t, strings.Contains(early.Log.String(), "not stored"), false)
}
