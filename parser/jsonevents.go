package parser

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// bytesKey is the only key of an object that stands for bytes.
const bytesKey = "@bytes"

// jsonEvents reads objects that stand one after another or in arrays.
type jsonEvents struct {
	jsonScanner
	array   core.Position // where the open array begins; line 0 outside any
	follows bool          // the open array has had an event
	rounded bool          // the input has had an integer that became a float

	src    string
	values int
	fields []core.Field // the event's memory for all its records
	items  []core.Value // and for all its lists
}

func (j *jsonEvents) Next() (*core.Event, error) {
	if err := j.findObject(); err != nil {
		return nil, err
	}
	j.start, j.tokens, j.follows = j.position(0), j.tokens[:0], true
	end, err := j.value(0, j.in.Limits.Depth)
	if err != nil {
		return nil, err
	}
	if j.src, err = j.take(end); err != nil {
		return nil, err
	}
	e, err := j.event()
	j.consume(end)
	return e, err
}

// findObject consumes all that precedes the next event.
func (j *jsonEvents) findObject() error {
	for {
		j.consumeSpace()
		inArray := j.array.Line > 0
		switch c := j.at(0); {
		case j.ended(0) && inArray:
			return j.syntaxf(0, `the input ends before the "]" of the array opened on line %d`, j.array.Line)
		case j.ended(0):
			return j.end()
		case c == '[' && !inArray:
			j.array, j.follows = j.position(0), false
			j.consume(1)
		case c == ']' && inArray:
			j.array = core.Position{}
			j.consume(1)
		case inArray && j.follows:
			next, err := j.comma(0, ']')
			if err != nil {
				return err
			}
			j.consume(next)
			j.follows = false
		case c == '{':
			return nil
		case c == ',' && !inArray:
			return j.syntaxf(0, "commas stand between events only in an array; remove them, or put [ and ] round the events")
		default:
			return j.unexpected(0, `an event, which is a JSON object and begins with "{"`)
		}
	}
}

func (j *jsonEvents) event() (*core.Event, error) {
	j.allocate()
	env := envelope{event: new(core.Event)}
	fields := carve(&j.fields, j.tokens[0].members)[:0]
	bodyIsJSON := false
	for key := 1; key < len(j.tokens); key = int(j.tokens[key+1].next) {
		name := j.text(key)
		if part := partOfKey(name, exactly); part != notEnvelope {
			isJSON, err := j.setPart(&env, part, key+1)
			if err != nil {
				return nil, err
			}
			bodyIsJSON = bodyIsJSON || isJSON
			continue
		}
		if shadowsEnvelope(name) {
			name = name[1:]
		}
		value, err := j.build(name, key+1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, core.Field{Name: name, Value: value})
	}
	if bodyIsJSON && env.event.ContentType == "" {
		env.event.ContentType = "application/json"
	}
	env.event.Fields = fields[:len(fields):len(fields)]
	return env.event, nil
}

// allocate gets the memory for all the records and lists of an event at once.
func (j *jsonEvents) allocate() {
	var fields, items int32
	for key := 1; key < len(j.tokens); key = int(j.tokens[key+1].next) {
		fields++
		if j.tokens[key+1].members == 0 || j.text(key) == "@body" {
			continue
		}
		for _, t := range j.tokens[key+1 : j.tokens[key+1].next] {
			if t.kind == jsonObject {
				fields += t.members
			} else {
				items += t.members
			}
		}
	}
	j.values, j.fields, j.items = 0, make([]core.Field, fields), make([]core.Value, items)
}

func carve[T any](memory *[]T, n int32) []T {
	part := (*memory)[:n:n]
	*memory = (*memory)[n:]
	return part
}

// shadowsEnvelope reports whether a name is a key of the envelope with any number of further "@" before it.
// An attribute with such a name is written with one more, so that it stays an attribute.
func shadowsEnvelope(name string) bool {
	return name != "" && name[0] == '@' && partNamed(strings.TrimLeft(name, "@"), exactly) != notEnvelope
}

// shadowsBytes is shadowsEnvelope for the only key of a record.
func shadowsBytes(name string) bool {
	return strings.HasSuffix(name, bytesKey) && strings.TrimLeft(name, "@") == bytesKey[1:]
}

// text returns what a string says, or how any other value is written.
func (j *jsonEvents) text(index int) string {
	switch t := &j.tokens[index]; t.kind {
	case jsonString:
		return j.src[t.from+1 : t.to-1]
	case jsonEscapedString:
		return unescapeJSON(j.src[t.from+1 : t.to-1])
	default:
		return j.src[t.from:t.to]
	}
}

// setPart reports whether the part is a body that is written as JSON, not as a string.
func (j *jsonEvents) setPart(env *envelope, part envelopePart, index int) (isJSON bool, err error) {
	t, text := &j.tokens[index], j.text(index)
	if t.kind == jsonNull {
		return false, nil
	}
	for i := index; i < int(t.next); i++ {
		if j.tokens[i].kind == jsonNumber {
			if _, err := readNumber(j.text(i)); err != nil {
				return false, j.locate(int(j.tokens[i].from), err)
			}
		}
	}
	switch isJSON = part == partBody && t.kind >= jsonNumber; {
	case isJSON:
		var compacted bytes.Buffer
		err = json.Compact(&compacted, []byte(text))
		text = compacted.String()
	case t.kind > jsonNumber:
		err = core.Errorf(core.CodeBadValue, "@%s must be a string, not %s", envelopeNames[part], core.Quote(text))
	}
	if err == nil {
		err = env.set(part, text)
	}
	if err != nil {
		return false, j.locate(int(t.from), err)
	}
	return isJSON, nil
}

// build returns the value of a token, which belongs to the named attribute.
func (j *jsonEvents) build(name string, index int) (value core.Value, err error) {
	t := &j.tokens[index]
	isBytes := t.kind == jsonObject && t.members == 1 && j.text(index+1) == bytesKey
	if t.members == 0 || isBytes {
		if j.values++; j.values > j.in.Limits.Attributes {
			return value, j.locate(int(t.from), j.in.Limits.TooManyAttributes())
		}
	}
	switch t.kind {
	case jsonString, jsonEscapedString:
		return core.StringValue(j.text(index)), nil
	case jsonTrue, jsonFalse:
		return core.BoolValue(t.kind == jsonTrue), nil
	case jsonNull:
		return core.NullValue(), nil
	case jsonArray:
		return j.list(name, index)
	case jsonNumber:
		if value, err = readNumber(j.text(index)); err == nil && value.Type() == core.TypeFloat {
			j.doubtRounding(name, index)
		}
	default:
		if !isBytes {
			return j.record(index)
		}
		value, err = j.bytes(index + 2)
	}
	if err != nil {
		err = j.locate(int(t.from), inAttribute(name, err))
	}
	return value, err
}

// doubtRounding warns of the first float that is written as an integer. Such a number is mostly a serial
// number, which rounding makes equal to its neighbours.
func (j *jsonEvents) doubtRounding(name string, index int) {
	const digitsOfAnyInt = 18
	if text := j.text(index); len(text) > digitsOfAnyInt && !j.rounded && !strings.ContainsAny(text, ".eE") {
		j.rounded = true
		j.warn(int(j.tokens[index].from), "the integer "+core.Quote(text)+" in "+core.Quote(name)+
			" does not fit in 64 bits, so it and any others like it are rounded; put it in quotation marks to keep every digit")
	}
}

func (j *jsonEvents) list(name string, index int) (value core.Value, err error) {
	items := carve(&j.items, j.tokens[index].members)
	for i, member := 0, index+1; i < len(items) && err == nil; i, member = i+1, int(j.tokens[member].next) {
		items[i], err = j.build(name, member)
	}
	return core.ListValue(items...), err
}

func (j *jsonEvents) record(index int) (value core.Value, err error) {
	fields := carve(&j.fields, j.tokens[index].members)
	for i, key := 0, index+1; i < len(fields) && err == nil; i, key = i+1, int(j.tokens[key+1].next) {
		f := &fields[i]
		if f.Name = j.text(key); len(fields) == 1 && shadowsBytes(f.Name) {
			f.Name = f.Name[1:]
		}
		f.Value, err = j.build(f.Name, key+1)
	}
	return core.RecordValue(fields...), err
}

func (j *jsonEvents) bytes(index int) (core.Value, error) {
	if j.tokens[index].kind >= jsonNumber {
		return core.Value{}, core.Errorf(core.CodeBadValue, "%s must be a string of base64", bytesKey)
	}
	decoded, err := decodeBase64(j.text(index))
	return core.BytesValue(decoded), err
}

// readNumber refuses what is no JSON number, and what a float would turn into infinity or zero.
func readNumber(text string) (core.Value, error) {
	value, ok := core.ParseNumber(text)
	if f, _ := value.Float(); ok && (f != 0 || !strings.ContainsAny(text, "123456789")) {
		return value, nil
	}
	if !json.Valid([]byte(text)) {
		return value, core.Errorf(core.CodeSyntax, "%s is not a JSON number; put it in quotation marks if it is text", core.Quote(text))
	}
	if mantissa, _, _ := strings.Cut(strings.ToLower(text), "e"); strings.Trim(mantissa, "-0.") != "" {
		return value, core.Errorf(core.CodeBadValue, "the number %s is out of the range of a 64-bit float", core.Quote(text))
	}
	return value, nil
}
