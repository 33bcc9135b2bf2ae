package wire_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

func awkward(random *rand.Rand) (text string) {
	pieces := []string{"a", " ", "\n", "\r", "\t", "=", "=41", ":", "&", ";", "%", "+", "\x00", "\xff", "é", "\"", "\\", "<", "\u2028"}
	for range random.IntN(6) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func TestAnyHeadersSurviveTheFormTheEventAndBothFormats(t *testing.T) {
	random, limits := rand.New(rand.NewPCG(1, 2)), core.DefaultLimits()
	for range 3000 {
		sent := wire.Form{{Name: wire.ID, Value: awkward(random)}, {Name: wire.Time, Value: "1"}}
		for i := range random.IntN(30) {
			sent = append(sent, wire.Param{Name: awkward(random) + strconv.Itoa(i) + "n" + awkward(random), Value: awkward(random)})
		}
		sent = append(sent, wire.Param{Name: wire.Payload, Value: awkward(random)})
		form, err := wire.ParseForm(sent.Encode(), &limits)
		configtest.Must(t, err)
		headers, payload := wire.AppendHeaders(nil, wire.Event("/a", form.Headers()), nil)
		stream := append(wire.AppendSimple([]byte(" "), headers, payload), "next"...)
		got, rest, err := wire.CutSimple(stream)
		if err != nil || !slices.Equal(got, sent) || string(rest) != "next" {
			t.Fatalf("sent %q, got %q, %q, %v", sent, got, rest, err)
		}
		if part, _, err := wire.CutSimple(stream[:random.IntN(len(stream)-len("next"))]); part != nil || err != nil {
			t.Fatalf("a part of %q gave %q, %v", stream, part, err)
		}

		literal := wire.AppendLiteral(nil, string(payload))
		back, err := strconv.Unquote(string(literal))
		if err != nil || back != string(payload) || bytes.ContainsFunc(literal, func(r rune) bool { return r < ' ' || r > '~' || r == '<' }) {
			t.Fatalf("%q became %s", payload, literal)
		}
	}
}

func TestTheLastOfARepeatedParameterCounts(t *testing.T) {
	limits := core.DefaultLimits()
	for _, padding := range []string{"", strings.Repeat("x=&", 20)} {
		form, err := wire.ParseForm(padding+"a=1;do_method=notify&&kn_deletion=true;a=2&x", &limits)
		configtest.Must(t, err)
		configtest.Equal(t, form.Headers().Encode(), "kn_deletions=true&a=2&x=")
	}
}

func TestExpiry(t *testing.T) {
	const now, second = wire.Moment(100 * time.Second), wire.Moment(time.Second)
	for text, want := range map[string]wire.Moment{
		"": now + 7*second, "now": now, "+5": now + 5*second, " 5": now + 5*second, "50": 50 * second, "50.5": 101 * second / 2,
		"infinity": wire.Never, "+9223372036": wire.Never, "99999999999999999999": wire.Never,
	} {
		got, err := wire.Expiry(text, now, 7*time.Second)
		if err != nil || got != want {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"NaN", "1e3", "-1", "+", "0x10", "inf"} {
		_, err := wire.Expiry(text, now, 0)
		configtest.Refused(t, err, core.CodeBadValue, "kn_expires")
	}
}
