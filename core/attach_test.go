package core_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

func (r *rig) update(f func(tx *core.Tx) error) error { return r.Update(r.t.Context(), f) }

func TestASinkTakesWhatLiesWithinItsBounds(t *testing.T) {
	r := start(t, core.Select(scanner, all, then))
	var got []string
	s := source(t, `<then><is>A</is><is>B</is></then>`)
	s.Sink = func(_ *core.Tx, n core.Notification) { got = append(got, show(n)) }
	s.Within = []core.Condition{{Holds: func(e *core.Event) bool { return strings.HasSuffix(e.ID, "2") }}}
	_, err := r.session.Subscribe(t.Context(), s)
	must(t, err)
	r.publish("A1", "A2", "B1", "B2")
	equal(t, strings.Join(got, " "), "A2+B2")
}

type hides string

func (h hides) Authorize(_ core.Principal, what core.Access) error {
	if what.Action == core.ActionRead && what.Event.ID == string(h) {
		return errors.New("hidden")
	}
	return nil
}

func TestAnOfferedEventReachesOneSubscriptionIfItMayReadIt(t *testing.T) {
	r := start(t, basics(service("auth", hides("A0"))))
	chosen, other := r.subscribe(`<then><is>A</is><is>B</is></then>`), r.subscribe(`<all/>`)
	must(t, r.update(func(tx *core.Tx) error {
		for _, e := range events("A0", "A1", "B1", "A2") {
			chosen.Offer(tx, e)
		}
		return nil
	}))
	r.publish("B2")
	expect(t, chosen, "A1+B1 A2+B2")
	expect(t, other, "B2")
}

func TestATransactionPublishesAndHearsOfRefusals(t *testing.T) {
	r := start(t, basics(inputFilter("picky", func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if e.Origin().Principal.Name != "ada" {
			return nil, errors.New("who are you")
		}
		return e, nil
	})))
	s := r.subscribe(`<all/>`)
	must(t, r.update(func(tx *core.Tx) error { return tx.Publish(core.Principal{Name: "ada"}, events("A")[0]) }))
	refused(t, r.update(func(tx *core.Tx) error { return tx.Publish(core.Principal{}, events("B")[0]) }), core.CodeRejected, "who are you")
	expect(t, s, "A")
}

func TestALooseFilterIsOutsideTheChainAndReadsOnlyItsFolder(t *testing.T) {
	running := 0
	renamer := core.OutputFilter{Name: "renamer", Params: core.Params{core.String("file")}, New: func(s *core.Setup) (core.Release, error) {
		_, id, err := s.ReadFile("file")
		s.OnStart(func(context.Context) error { running++; return nil })
		s.OnStop(func(context.Context) error { running--; return nil })
		return func(*core.Subscription, []*core.Event) ([]*core.Event, error) { return events(string(id)), nil }, err
	}}
	pack := core.Pack{Name: "kit", Expand: func(*core.Args) ([]core.Use, error) { return []core.Use{{Component: renamer, Spare: true}}, nil }}
	r := start(t, basics(pack))
	equal(t, r.Filters()[0].Declaration().Name, "renamer")
	outside := t.TempDir()
	folder := filepath.Join(outside, "filters")
	must(t, errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, "id"), []byte("Z"), 0o600), os.WriteFile(filepath.Join(outside, "id"), nil, 0o600)))
	attach := func(file, folder string) (*core.LooseFilter, error) {
		return r.StartFilter(t.Context(), renamer, core.NewElement("filter", "file", file), folder)
	}
	for _, bad := range [][2]string{{"../id", folder}, {filepath.Join(outside, "id"), folder}, {"id", ""}} {
		_, err := attach(bad[0], bad[1])
		refused(t, err, core.CodeDenied, "folder")
	}
	f, err := attach("id", folder)
	must(t, err)
	s := r.subscribe(`<all/>`)
	r.publish("A")
	expect(t, s, "A")
	must(t, r.update(func(tx *core.Tx) error {
		passed, err := f.Pass(tx, nil, events("B")[0])
		equal(t, passed.ID, "Z")
		return err
	}))
	equal(t, running, 1)
	must(t, f.Stop(t.Context()))
	equal(t, running, 0)
}
