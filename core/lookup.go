package core

import (
	"strconv"
	"strings"
)

// Get returns the first value of an attribute, or the absent Value. Names are as for [Event.Any].
func (e *Event) Get(name string) (first Value) {
	e.Any(name, func(v Value) bool {
		first = v
		return true
	})
	return first
}

// Has reports whether the attribute has a value.
func (e *Event) Has(name string) bool { return e.Any(name, Value.Present) }

// Any calls test on each scalar value of an attribute until it holds, and reports whether it did.
//
// A dotted name reaches into records and lists. The envelope answers to @id, @time (as [TimeValue]),
// @topic (as [TopicKey]), @topic.2 (its second segment), @recipient, @publisher and @contentType, and to
// the original's yancees.version, yancees.id, yancees.date.created and yancees.date.received.
func (e *Event) Any(name string, test func(Value) bool) bool {
	if MayNameEnvelope(name) {
		if v := e.envelope(name); v.Present() && test(v) {
			return true
		}
	}
	return anyField(e.Fields, name, test)
}

// MayNameEnvelope reports whether the name can have a value that [Event.Walk] does not visit.
func MayNameEnvelope(name string) bool {
	return name != "" && (name[0] == '@' || name[0] == 'y' && strings.HasPrefix(name, "yancees."))
}

func (e *Event) envelope(name string) Value {
	switch name {
	case "@id", "yancees.id":
		return stringIfAny(e.ID)
	case "@topic":
		if e.Topic != "" {
			return StringValue(TopicKey(e.Topic))
		}
	case "@recipient":
		return stringIfAny(e.Recipient)
	case "@publisher":
		return stringIfAny(e.Publisher)
	case "@contentType":
		return stringIfAny(e.ContentType)
	case "@time", "yancees.date.created":
		if !e.Time.IsZero() {
			return TimeValue(e.Time)
		}
	case "yancees.date.received":
		return TimeValue(e.at.Time())
	case "yancees.version":
		return StringValue("1.0")
	default:
		if ordinal, ok := strings.CutPrefix(name, "@topic."); ok && e.Topic != "" {
			return topicSegment(e.Topic, ordinal)
		}
	}
	return Value{}
}

func stringIfAny(s string) Value {
	if s == "" {
		return Value{}
	}
	return StringValue(s)
}

// topicSegment is untyped, so that the 7 of /sensors/7 compares as a number too.
func topicSegment(topic, ordinal string) Value {
	n, err := strconv.Atoi(ordinal)
	if err != nil {
		return Value{}
	}
	for segment := range strings.SplitSeq(TopicKey(topic), "/") {
		if n--; n == 0 {
			return UntypedValue(segment)
		}
	}
	return Value{}
}

// cutSegment returns what follows head and a dot in path.
func cutSegment(path, head string) (string, bool) {
	if len(path) > len(head) && path[len(head)] == '.' && path[:len(head)] == head {
		return path[len(head)+1:], true
	}
	return "", false
}

func anyField(fields []Field, name string, test func(Value) bool) bool {
	for i := range fields {
		f := &fields[i]
		if f.Name == name {
			if f.Value.Present() && test(f.Value) || f.Value.typ == TypeList && anyScalar(f.Value, test) {
				return true
			}
		} else if f.Value.typ >= TypeRecord {
			if rest, ok := cutSegment(name, f.Name); ok && anyNested(f.Value, rest, test) {
				return true
			}
		}
	}
	return false
}

func anyScalar(v Value, test func(Value) bool) bool {
	if v.Present() {
		return test(v)
	}
	for _, item := range v.Items() {
		if anyScalar(item, test) {
			return true
		}
	}
	return false
}

func anyNested(v Value, name string, test func(Value) bool) bool {
	for _, item := range v.Items() {
		if anyNested(item, name, test) {
			return true
		}
	}
	return anyField(v.Fields(), name, test)
}

// Walk visits every scalar attribute value, in order, under its full dotted name.
func (e *Event) Walk(visit func(name string, v Value)) {
	for _, f := range e.Fields {
		walkValue(f.Name, f.Value, visit)
	}
}

func walkValue(name string, v Value, visit func(string, Value)) {
	if v.Present() {
		visit(name, v)
		return
	}
	for _, item := range v.Items() {
		walkValue(name, item, visit)
	}
	for _, f := range v.Fields() {
		walkValue(name+"."+f.Name, f.Value, visit)
	}
}
