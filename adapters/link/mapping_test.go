package link

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
)

var syntaxes = map[string]*Topics{
	"nats": {Separator: ".", One: "*", Rest: ">", RestNeedsOne: true, Reserved: " ", ReservedFirst: "$"},
	"mqtt": {Separator: "/", One: "+", Rest: "#", ReservedFirst: "$", EmptySegments: true},
	"amqp": {Separator: ".", One: "*", Rest: "#"},
}

func inEachMapping(t *testing.T, test func(t *testing.T, m *mapping, random *rand.Rand)) {
	for name, syntax := range syntaxes {
		for _, prefix := range []string{"", "p" + syntax.Separator} {
			t.Run(name+" "+prefix, func(t *testing.T) {
				m, err := newMapping(syntax, prefix+syntax.Rest, nil, "")
				if err != nil {
					t.Fatal(err)
				}
				test(t, &m, rand.New(rand.NewPCG(1, 2)))
			})
		}
	}
}

func randomJoin(random *rand.Rand, pieces []string, most int, separator string) string {
	chosen := make([]string, 1+random.IntN(most))
	for i := range chosen {
		chosen[i] = pieces[random.IntN(len(pieces))]
	}
	return strings.Join(chosen, separator)
}

func TestEveryTopicComesBackFromAFormThatTheBrokerTakes(t *testing.T) {
	pieces := []string{"a", "/", "/", "_", "%", "2F", "25", "5F", "2E", ".", " ", "*", ">", "+", "#", "$", "\x00", "\n", "é", "\uffff", "\xff"}
	inEachMapping(t, func(t *testing.T, m *mapping, random *rand.Rand) {
		for i := range 20000 {
			topic := "/" + randomJoin(random, pieces, 5, "")
			if i == 0 {
				topic = ""
			}
			remote, fits := m.toRemote(segments(topic))
			if back, ok := m.toLocal(remote); !fits || !ok || back != topic {
				t.Fatalf("%q went as %q and came back as %q", topic, remote, back)
			}
			for _, segment := range strings.Split(remote, m.Separator) {
				if segment == "" && !m.EmptySegments || strings.ContainsFunc(segment, m.reserves) || remote == "" || strings.IndexAny(remote, m.ReservedFirst) == 0 {
					t.Fatalf("%q went as %q", topic, remote)
				}
			}
		}
	})
}

func TestWhatIsPushedDownPassesEachWantedTopicOnce(t *testing.T) {
	names := []string{"a", "b", "_", "", "c.d"}
	inEachMapping(t, func(t *testing.T, m *mapping, random *rand.Rand) {
		for range 1000 {
			var patterns, filters []string
			for range 1 + random.IntN(4) {
				patterns = append(patterns, randomJoin(random, append(names, "*"), 3, "/")+[]string{"", "/**"}[random.IntN(2)])
			}
			for _, pattern := range disjoint(patterns) {
				filters = append(filters, m.filters(pattern)...)
			}
			for range 20 {
				topic := "/" + randomJoin(random, names, 4, "/")
				remote, _ := m.toRemote(segments(topic))
				passed := 0
				for _, filter := range filters {
					if (&mapping{Topics: m.Topics, remote: strings.Split(filter, m.Separator)}).passes(strings.Split(remote, m.Separator)) {
						passed++
					}
				}
				wanted := slices.ContainsFunc(patterns, func(pattern string) bool {
					matches, _ := core.TopicPattern("/" + pattern)
					return matches(topic)
				})
				if passed > 1 || wanted && passed == 0 {
					t.Fatalf("%q, as %q, passes %d of %q, which stand for %q", topic, remote, passed, filters, patterns)
				}
			}
		}
	})
}

func TestNativeTopicsKeepTheirOwnText(t *testing.T) {
	m, _ := newMapping(syntaxes["nats"], ">", nil, "")
	for remote, want := range map[string]string{"100%.x": "/100%/x", "a/b.c": "/a%2Fb/c", "%41": "/%41", "a%20b": "/a b"} {
		if got, _ := m.toLocal(remote); got != want {
			t.Errorf("%q became %q, not %q", remote, got, want)
		}
	}
}
