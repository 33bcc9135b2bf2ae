package tuplespace_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/protocoltest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

const (
	tags = `<protocol><plugin use="tuplespace"/></protocol>
		<subscription><plugin use="stateFilter"/><plugin use="and"/><plugin use="or"/><plugin use="then"/></subscription>`
	plain = `<services><service use="tuplespace"/></services>`
)

func start(t testing.TB, rest string, extra ...core.Component) *ct.Rig {
	return ct.Start(t, tags+rest, append(extra, tuplespace.Service, tuplespace.Protocol, tuplespace.StateFilter, tuplespace.Filter,
		correlation.And, correlation.Or, correlation.Then)...)
}

func try(rig *ct.Rig, commands string) error {
	_, err := protocoltest.Try(rig, "<tuplespace>"+commands+"</tuplespace>")
	return err
}

// send returns the values of the attributes of each answer.
func send(t ct.T, rig *ct.Rig, commands string) string {
	t.Helper()
	var answers []string
	for _, e := range protocoltest.Send(t, rig, "<tuplespace>"+commands+"</tuplespace>").Children {
		words := []string{e.Name}
		for _, attr := range e.Attrs {
			words = append(words, attr.Value)
		}
		answers = append(answers, strings.TrimPrefix(strings.Join(words, ":"), "tuple:"))
	}
	return strings.Join(answers, " ")
}

func TestPutGetTakeAndList(t *testing.T) {
	rig := start(t, plain)
	ct.Equal(t, send(t, rig, `<get attribute="ui.mode"/><put attribute="ui.mode">edit</put><put attribute="ui.files" type="int" value="3"/>
		<put><attribute>user</attribute><value type="sienaString">7</value></put><get attribute="ui.mode"/>`), "absent:ui.mode ui.mode:untyped:edit")
	ct.Equal(t, send(t, rig, `<list/>`), "ui.files:int:3 ui.mode:untyped:edit user:string:7")
	ct.Equal(t, send(t, rig, `<take attribute="ui.mode"/><take attribute="ui.mode"/><list prefix="ui."/>`), "ui.mode:untyped:edit absent:ui.mode ui.files:int:3")
}

func TestValuesComeOutAsTheyWentIn(t *testing.T) {
	rig := start(t, plain)
	for _, typed := range []string{
		`type="int" value="9223372036854775807"`, `type="float" value="30.0"`, `type="bool" value="true"`, `type="bytes" value="00ff"`,
		`type="string" value=""`, `type="untyped" value="007"`, `type="string" value="  &lt;b>&amp;&quot;&#10;é "`,
	} {
		answer := protocoltest.Send(t, rig, `<tuplespace><put attribute="a" `+typed+`/><get attribute="a"/></tuplespace>`)
		got, err := parser.Document("", parser.AppendElement(nil, answer.Children[0]), core.Limits{})
		ct.Must(t, err)
		want, err := parser.Document("", []byte(`<tuple attribute="a" `+typed+`/>`), core.Limits{})
		ct.Must(t, err)
		if !got.Equal(want) {
			t.Errorf("%s came out as %s", typed, parser.AppendElement(nil, got))
		}
	}
}

func TestARefusedMessageChangesNothingAndWakesNobody(t *testing.T) {
	rig := start(t, `<services><service use="tuplespace" memory="1KiB"/></services><limits subscription="2KiB"/>`)
	send(t, rig, `<put attribute="a" value="1"/>`)
	s := rig.Subscribe(`<stateFilter attribute="a"/>`)
	const first = `<take attribute="a"/><put attribute="a" value="2"/>` + "\n"
	ct.Refused(t, try(rig, first+`<put attribute="b" type="int" value="many"/>`), core.CodeBadValue, "message.xml:2:", `"many"`)
	ct.Refused(t, try(rig, first+`<put attribute="b">`+strings.Repeat("x", 1000)+`</put>`), core.CodeOverflow, "1KiB", `use="tuplespace" memory`)
	ct.Refused(t, try(rig, first+strings.Repeat(`<get attribute="a"/>`, 90)), core.CodeTooLarge, "the answer's size", "2KiB")
	ct.Equal(t, send(t, rig, `<list/>`), "a:untyped:1")
	ct.Equal(t, changes(t, s), "")
}

func TestALongListComesInPages(t *testing.T) {
	rig := start(t, plain+`<limits subscription="1KiB"/>`)
	var want, got []string
	for i := range 100 {
		send(t, rig, fmt.Sprintf(`<put attribute="n.%02d" value="x"/>`, i))
		want = append(want, fmt.Sprintf("n.%02d:untyped:x", i))
	}
	for after, more := "", true; more && len(got) < 100; {
		var page string
		page, after, more = strings.Cut(send(t, rig, `<list prefix="n." after="`+after+`"/>`), " more:")
		got = append(got, page)
	}
	ct.Equal(t, strings.Join(got, " "), strings.Join(want, " "))
	ct.Equal(t, len(got) > 1, true)
}

func TestEachTupleIsTakenOnce(t *testing.T) {
	rig := start(t, `<services><service use="tuplespace"/><service use="ledger"/></services>`, new(coretest.Ledger).Service())
	const jobs = 50
	for i := range jobs {
		send(t, rig, fmt.Sprintf(`<put attribute="%d" value="job"/>`, i))
	}
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := range jobs {
				answer, err := protocoltest.Try(rig, fmt.Sprintf(`<tuplespace><take attribute="%d"/></tuplespace>`, i))
				if err == nil && answer.Child("tuple") != nil {
					taken.Add(1)
				}
			}
		})
	}
	workers.Wait()
	ct.Equal(t, taken.Load(), jobs)
}

func TestOnlyCommittedTuplesSurviveARestart(t *testing.T) {
	const stored = `<services><service use="tuplespace"/><service use="ledger"/></services>`
	ledger := new(coretest.Ledger)
	rig := start(t, stored, ledger.Service())
	send(t, rig, `<put attribute="a" type="int" value="1"/><put attribute="b" value="2"/>`)
	send(t, rig, `<take attribute="b"/>`)
	ledger.BeforeCommit = func([]core.Write) error { return errors.New("the disk is full") }
	ct.Refused(t, try(rig, `<take attribute="a"/><put attribute="c" value="3"/>`), core.CodeCommitFailed, "the disk is full")
	ct.Equal(t, send(t, rig, `<list/>`), "a:int:1")
	ct.Equal(t, send(t, start(t, stored, ledger.Service()), `<list/>`), "a:int:1")
}

func TestReconfiguringKeepsTuplesAndWatchers(t *testing.T) {
	const larger = tags + `<services><service use="tuplespace" memory="32MiB"/></services>`
	rig := start(t, plain)
	send(t, rig, `<put attribute="a" value="1"/>`)
	ct.Must(t, rig.Change(larger))
	s := rig.Subscribe(`<stateFilter attribute="a"/>`)
	ct.Must(t, rig.Change(larger+`<limits depth="32"/>`))
	send(t, rig, `<put attribute="a" value="2"/>`)
	ct.Equal(t, changes(t, s), "a,2,1")
}

func TestTheAuthorizerSeesTuplesAsEvents(t *testing.T) {
	rig := start(t, `<services><service use="tuplespace"/><service use="guard"/></services>`, protocoltest.Denies(func(who string, what core.Access) bool {
		return who == "guest" && what.Event != nil && what.Event.Topic == "/tuplespace" &&
			(what.Action == core.ActionPublish || what.Event.Get("attribute").String() == "secret")
	}).Service())
	guest := rig.As("guest")
	s := guest.Subscribe(`<subscription><stateFilter attribute="secret"/><stateFilter attribute="open"/></subscription>`)
	send(t, rig, `<put attribute="secret" value="1"/><put attribute="open" value="2"/>`)
	for _, command := range []string{`<get attribute="secret"/>`, `<take attribute="open"/>`, `<put attribute="open" value="3"/>`} {
		ct.Refused(t, try(guest, command), core.CodeDenied)
	}
	ct.Equal(t, send(t, guest, `<list/>`), "open:untyped:2")
	ct.Equal(t, changes(t, s), "open,2")
}
