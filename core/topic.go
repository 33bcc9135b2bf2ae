package core

import "strings"

// TopicKey returns a topic in the form in which topics are compared: without its leading slash.
func TopicKey(topic string) string { return strings.TrimPrefix(topic, "/") }

// TopicPattern returns the test of a topic against a pattern, in which a * segment is any one segment and a
// final ** any number of them. The empty topic matches no pattern.
func TopicPattern(pattern string) (matches func(topic string) bool, err error) {
	key := TopicKey(pattern)
	if strings.Contains("/"+key, "/**/") {
		return nil, Errorf(CodeBadValue, "** may only be the last segment of a topic, and is not in %s", Quote(pattern))
	}
	return func(topic string) bool { return topic != "" && topicMatches(key, TopicKey(topic)) }, nil
}

func topicMatches(pattern, topic string) bool {
	for pattern != topic && pattern != "**" {
		wanted, patternRest, patternGoesOn := strings.Cut(pattern, "/")
		segment, topicRest, topicGoesOn := strings.Cut(topic, "/")
		switch {
		case wanted != segment && wanted != "*":
			return false
		case !patternGoesOn:
			return !topicGoesOn
		case !topicGoesOn:
			return patternRest == "**"
		}
		pattern, topic = patternRest, topicRest
	}
	return true
}
