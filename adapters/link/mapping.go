package link

import (
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// mapping pairs our topics with the other broker's: the fixed start of a remote filter stands for a local topic,
// and what follows is the same on both sides.
type mapping struct {
	*Topics
	remote []string // the filter's segments, as the broker writes them
	fixed  int      // how many of them come before a wildcard
	local  []string
}

// nothingMore follows the fixed start where the broker needs a segment and there is none, as for an event with no topic.
const nothingMore = "_"

func segments(topic string) []string {
	if topic == "" {
		return nil
	}
	return strings.Split(core.TopicKey(topic), "/")
}

func topicOf(segments []string) string {
	if len(segments) == 0 {
		return ""
	}
	return "/" + strings.Join(segments, "/")
}

// localSegments reads the parameter local, in which a single slash is the root.
func localSegments(args *core.Args) ([]string, error) {
	local := segments(strings.TrimSuffix(args.String("local"), "/"))
	if slices.Contains(local, "*") || slices.Contains(local, "**") {
		return nil, args.Errorf("local", "local is the topic that the start of remote stands for, so it has no wildcards")
	}
	return local, nil
}

// newMapping maps a remote filter, which the named parameter gave, to the root of our topics.
func newMapping(t *Topics, filter string, args *core.Args, param string) (mapping, error) {
	m := mapping{Topics: t, remote: strings.Split(filter, t.Separator)}
	example := strings.Join([]string{"a", t.One, "b", t.Rest}, t.Separator)
	for i, segment := range m.remote {
		switch {
		case segment == t.Rest && i < len(m.remote)-1:
			return m, args.Errorf(param, "%s may only be the last segment of a filter", t.Rest)
		case segment == t.One, segment == t.Rest:
		case segment == "" && !t.EmptySegments, strings.ContainsFunc(segment, t.reserves):
			return m, args.Errorf(param, "the broker has no such segment as %s: its filters look like %s", core.Quote(segment), example)
		case len(m.remote) == 1 && t.Separator != "/" && strings.HasSuffix(segment, "/#"):
			return m, args.Errorf(param, "the broker does not divide topics by slashes: its filters look like %s", example)
		case i == 0 && segment == t.Shared && segment != "":
			return m, args.Errorf(param, "a link cannot take a shared subscription")
		case m.fixed == i:
			m.fixed++
		}
	}
	return m, nil
}

func (m *mapping) unescapeAll(remote []string, from int) (local []string) {
	for i, segment := range remote[from:] {
		local = append(local, m.unescape(segment, from+i == 0))
	}
	return local
}

func (m *mapping) needsMore() bool {
	return m.fixed < len(m.remote) && (m.RestNeedsOne || m.fixed == 0)
}

// join returns the remote segments for what follows the local topic. If wild, * and ** in it are wildcards.
func (m *mapping) join(rest []string, wild bool) []string {
	remote := slices.Clone(m.remote[:m.fixed])
	switch {
	case len(rest) == 0 && m.needsMore():
		return append(remote, nothingMore)
	case len(rest) == 1 && rest[0] == nothingMore && m.needsMore():
		return append(remote, percent(nothingMore))
	case len(rest) == 1 && rest[0] == "" && m.fixed == 0:
		return append(remote, emptySegment)
	}
	for _, segment := range rest {
		switch {
		case wild && segment == "*":
			remote = append(remote, m.One)
		case wild && segment == "**":
			remote = append(remote, m.Rest)
		default:
			remote = append(remote, m.escape(segment, len(remote) == 0))
		}
	}
	return remote
}

func (m *mapping) passes(remote []string) bool {
	for i, wanted := range m.remote {
		switch {
		case wanted == m.Rest:
			return i < len(remote) || !m.RestNeedsOne
		case i == len(remote), wanted != m.One && wanted != remote[i]:
			return false
		}
	}
	return len(remote) == len(m.remote)
}

// below returns what follows a start in a topic, and whether the topic has that start.
func below(start []string, topic string) (rest []string, ok bool) {
	all := segments(topic)
	if len(all) < len(start) || !slices.Equal(all[:len(start)], start) {
		return nil, false
	}
	return all[len(start):], true
}

// toRemote returns the broker's topic for what follows the local one, and whether the filter lets that pass.
// A filter without wildcards takes everything.
func (m *mapping) toRemote(rest []string) (topic string, ok bool) {
	if m.fixed == len(m.remote) {
		rest = nil
	}
	remote := m.join(rest, false)
	return strings.Join(remote, m.Separator), m.passes(remote)
}

// toLocal returns our topic for one of the broker's, if the filter lets that pass.
func (m *mapping) toLocal(topic string) (local string, ok bool) {
	remote := strings.Split(topic, m.Separator)
	if !m.passes(remote) {
		return "", false
	}
	rest := m.unescapeAll(remote, m.fixed)
	if len(rest) == 1 {
		switch only := remote[m.fixed]; {
		case only == nothingMore && m.needsMore():
			rest = nil
		case only == percent(nothingMore) && m.needsMore():
			rest[0] = nothingMore
		case only == emptySegment && m.fixed == 0:
			rest[0] = ""
		}
	}
	return topicOf(slices.Concat(m.local, rest)), true
}

// filters returns the broker's filters for one of our patterns.
func (m *mapping) filters(pattern []string) []string {
	filters := []string{strings.Join(m.join(pattern, true), m.Separator)}
	if last := len(pattern) - 1; last > 0 && pattern[last] == "**" && (m.RestNeedsOne || last == 1 && m.escapesAlone(pattern[0])) {
		filters = append(filters, strings.Join(m.join(pattern[:last], true), m.Separator))
	}
	return filters
}

// escapesAlone reports whether a segment is written differently when it is the only one.
func (m *mapping) escapesAlone(segment string) bool {
	return segment == nothingMore && m.needsMore() || segment == "" && m.fixed == 0 && m.EmptySegments
}
