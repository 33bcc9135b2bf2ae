package siena

import (
	"slices"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func decoded(t *testing.T, text string) packet {
	t.Helper()
	p, err := decodePacket([]byte(text))
	ct.Must(t, err)
	return p
}

func TestCapturedPackets(t *testing.T) {
	captured := linktest.Captured(t)
	ct.Equal(t, string(decoded(t, captured["clientSubscribes"]).encode()), captured["clientSubscribes"])

	want := ct.Events(t, `{"big":12313124000,"note":"say \"hi\" \\ café\n","open":true,"price":101.5,"raw":{"@bytes":"AAH/"},"symbol":"ACME","tiny":-1.25e-7}`)[0]
	for _, name := range []string{"clientPublishes", "serverDeliversNative"} {
		ct.Equal(t, dialect.Read(decoded(t, captured[name]).event).Event.Identical(want), true)
	}

	ours, p := linktest.CapturedMessage(t), decoded(t, captured["wePublish"])
	var err error
	p.event, err = dialect.Write(&ours, false)
	ct.Must(t, err)
	ct.Equal(t, string(p.encode()), captured["wePublish"])

	back := decoded(t, captured["serverDeliversOurs"]).event
	ct.Equal(t, (&core.Event{Fields: back}).Get("ratio").Identical(ours.Event.Get("ratio")), false) // Siena changed it
	m := dialect.Read(back)
	ct.Equal(t, m.Mark, ours.Mark)
	ct.Equal(t, m.Event.Identical(ours.Event), true)
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for text, says := range map[string]string{
		``: "senp at byte 1", `senp{} event{ a="x`: "the end of the string", `senp{} event{ a b=1}`: "= at byte 17",
		`senp{} event{ a=-(}`: "at byte 17", `senp{} event{ a=9223372036854775808}`: "64 bits", `senp{} events{}`: "{ at byte 13",
	} {
		if _, err := decodePacket([]byte(text)); err == nil {
			t.Errorf("%q was taken", text)
		} else {
			ct.Says(t, err.Error(), says)
		}
	}
}

func TestWhatIsPushedDown(t *testing.T) {
	const orLoose = " filter{ espalier.loose any}"
	for want, c := range map[string]core.Constraint{
		`filter{ n ="5"} filter{ n =5}` + orLoose:                                {Op: "EQ", Name: "n", Values: []core.Value{core.UntypedValue("5")}},
		`filter{ n <=1.5000000000015}` + orLoose:                                 {Op: "LT", Name: "n", Values: []core.Value{core.FloatValue(1.5)}},
		`filter{ s ="\"} filter{"}` + orLoose:                                    {Op: "EQ", Name: "s", Values: []core.Value{core.StringValue(`"} filter{`)}},
		`filter{ s *"caf"}` + orLoose:                                            {Op: "SF", Name: "s", Values: []core.Value{core.StringValue("café")}},
		`filter{ espalier.topic >*"/a"} filter{ espalier.topic >*"a"}` + orLoose: {Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue("a/**")}},
		`filter{}`: {Op: "ANY", Name: "a any} filter{ b"},
	} {
		ct.Equal(t, filtersFor([]core.Constraint{c}), want)
	}
}

func FuzzPacket(f *testing.F) {
	for _, text := range linktest.Captured(f) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePacket(data)
		if err != nil {
			return
		}
		if m := dialect.Read(p.event); (m.Event == nil) == (m.Refused == nil) {
			t.Fatalf("neither an event nor a refusal, or both: %+v", m)
		}
		p.method = "PUB"
		for i, a := range p.event {
			p.event[i].Value, _ = carry(a.Value)
		}
		p.filter = nil
		again := decoded(t, string(p.encode()))
		if !slices.EqualFunc(p.event, again.event, func(a, b core.Field) bool { return a.Name == b.Name && a.Value.Identical(b.Value) }) {
			t.Fatalf("%v became %v", p.event, again.event)
		}
	})
}
