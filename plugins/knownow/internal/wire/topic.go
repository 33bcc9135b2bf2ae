package wire

import (
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
)

// The last segments that give a topic a meaning.
const (
	Journal   = "kn_journal"
	Routes    = "kn_routes"
	Subtopics = "kn_subtopics"
)

// The topics that every router has.
const (
	Root       = "/"
	Config     = "/kn_config"
	Statistics = "/kn_statistics"
	Filters    = "/kn_filters"
)

// longestTopic leaves room in the name of a mailbox.
const longestTopic = 480

// Topic returns the one spelling of a topic's path: a leading slash, and no empty segment.
func Topic(path string) (string, error) {
	if len(path) > longestTopic {
		return "", core.Errorf(core.CodeBadValue, "the topic %s is longer than %d bytes", core.Quote(path), longestTopic)
	}
	if !utf8.ValidString(path) {
		return "", core.Errorf(core.CodeBadValue, "the topic %s is not UTF-8", core.Quote(path))
	}
	if i := strings.IndexFunc(path, isForbidden); i >= 0 {
		return "", core.Errorf(core.CodeBadValue, "the topic %s holds %s; a name has letters, digits, / _ - . and characters outside ASCII",
			core.Quote(path), core.Quote(path[i:i+1]))
	}
	name, above := make([]byte, 0, 64), ""
	for segment := range strings.SplitSeq(path, "/") {
		switch {
		case segment == "":
			continue
		case segment == "." || segment == "..":
			return "", core.Errorf(core.CodeBadValue, "the topic %s has the segment %s", core.Quote(path), core.Quote(segment))
		case (above == Journal || above == Routes || above == Subtopics) && segment != Routes && segment != Subtopics:
			return "", core.Errorf(core.CodeBadValue, "the topic %s lies under %s, which has no subtopics", core.Quote(path), above)
		}
		name, above = append(append(name, '/'), segment...), segment
	}
	if len(name) == 0 {
		return Root, nil
	}
	return string(name), nil
}

func isForbidden(r rune) bool {
	allowed := r >= utf8.RuneSelf || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '-' <= r && r <= '9' || r == '_'
	return !allowed
}

// Split returns the parent of a topic and its last segment. The root is its own parent.
func Split(topic string) (parent, last string) {
	slash := strings.LastIndexByte(topic, '/')
	if slash <= 0 {
		return Root, topic[slash+1:]
	}
	return topic[:slash], topic[slash+1:]
}

// Join returns the name of a topic's child.
func Join(parent, child string) string { return strings.TrimSuffix(parent, "/") + "/" + child }

// IsJournal reports whether a topic is a journal.
func IsJournal(topic string) bool {
	_, last := Split(topic)
	return last == Journal
}

// IsListing reports whether the router itself says what a topic holds, so that nothing is published to it.
func IsListing(topic string) bool {
	_, last := Split(topic)
	top, _, _ := strings.Cut(core.TopicKey(topic), "/")
	return last == Routes || last == Subtopics || top == Config[1:] || top == Statistics[1:] || top == Filters[1:]
}
