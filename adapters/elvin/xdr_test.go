package elvin

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func captured(t testing.TB, name string) []byte {
	data, err := hex.DecodeString(linktest.Captured(t)[name])
	ct.Must(t, err)
	return data
}

// inbox is a host that only collects messages.
type inbox chan link.Message

func (in inbox) Deliver(messages []link.Message) error {
	for _, m := range messages {
		in <- m
	}
	return nil
}
func (inbox) Missed(int64, string) {}
func (inbox) Fail(error)           {}

func TestACapturedSession(t *testing.T) {
	near, far := net.Pipe()
	arrived, ours := make(inbox, 2), linktest.CapturedMessage(t)
	c := &conn{session: newSession(near, arrived, link.Endpoint{Receives: true})}
	defer c.abandon()
	done := make(chan error, 1)
	go func() {
		err := c.greet(t.Context())
		c.mu.Lock()
		c.lastXID++ // one subscription is left out of the capture
		c.mu.Unlock()
		done <- errors.Join(err, c.Send(t.Context(), []link.Message{ours}))
	}()
	for _, name := range []string{"ConnRqst", "connRply", "SubAddRqst", "subRply", "nativeDeliver", "NotifyEmit", "SubModRqst", "ourDeliver", "settled"} {
		frame := captured(t, name)
		if isRouters := name[0] >= 'a'; isRouters {
			_, err := far.Write(frame)
			ct.Must(t, err)
			continue
		}
		got := make([]byte, len(frame))
		_, err := io.ReadFull(far, got)
		ct.Must(t, err)
		ct.Equal(t, hex.EncodeToString(got), hex.EncodeToString(frame))
	}
	ct.Must(t, <-done)
	native := ct.Events(t, `{"big":12313124000,"lot":-7,"price":101.5,"raw":{"@bytes":"AAH/"},"symbol":"ACMÉ"}`)[0]
	ct.Equal(t, (<-arrived).Event.Identical(native), true)
	back := <-arrived
	ct.Equal(t, back.Mark, ours.Mark)
	ct.Equal(t, back.Event.Identical(ours.Event), true)
}

func TestACapturedRefusal(t *testing.T) {
	p, err := readPacket(bytes.NewReader(captured(t, "nack")))
	ct.Must(t, err)
	p.word()
	ct.Refused(t, judge(p, subRply), core.CodeDenied, "bogus", "error 2101")
}

func TestAnotherProtocolIsNamedAsSuch(t *testing.T) {
	_, err := readPacket(bytes.NewReader([]byte("HTTP/1.1 400 Bad Request\r\n")))
	ct.Refused(t, err, core.CodeTooLarge, "is this an Elvin router?")
}

func TestWhatIsPushedDown(t *testing.T) {
	for want, c := range map[string]core.Constraint{
		`(n == "5" || n >= 5 && n <= 5)`: {Op: "EQ", Name: "n", Values: []core.Value{core.UntypedValue("5")}},
		`(n >= 1 && n <= 1)`:             {Op: "EQ", Name: "n", Values: []core.Value{core.BoolValue(true)}},
		`(n >= 1.0995116277749005e12)`:   {Op: "GT", Name: "n", Values: []core.Value{core.IntValue(1 << 40)}},
		`(contains(\size, "\") \\ \'"))`: {Op: "SS", Name: "size", Values: []core.Value{core.StringValue(`") \ '`)}},
		`require(\1\)\ \|\|\ \(b)`:       {Op: "ANY", Name: "1) || (b"},
	} {
		ct.Equal(t, expressionFor([]core.Constraint{c}), want+" || require(espalier.loose)")
	}
}

func FuzzPacket(f *testing.F) {
	for name := range linktest.Captured(f) {
		f.Add(captured(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := readPacket(bytes.NewReader(data))
		if err != nil {
			return
		}
		asNack, asNotification := *p, *p
		asNack.refusal()
		if m := messageOf(&asNotification); (m.Event == nil) == (m.Refused == nil) {
			t.Fatalf("neither an event nor a refusal, or both: %+v", m)
		}
		attributes := p.attributes()
		if p.fault != nil {
			return
		}
		again := &packet{data: frame{}.attributes(attributes)}
		if got := again.attributes(); !core.RecordValue(got...).Identical(core.RecordValue(attributes...)) {
			t.Fatalf("%v became %v", attributes, got)
		}
	})
}
