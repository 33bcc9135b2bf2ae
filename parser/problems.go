package parser

import (
	"strconv"

	"github.com/espalier-pubsub/espalier/core"
)

// problemsOf is core.Problems, but never empty: a reply must say something.
func problemsOf(err error) []*core.Error {
	if problems := core.Problems(err); len(problems) > 0 {
		return problems
	}
	return []*core.Error{{Code: core.CodeInternal, Message: "failed for no stated reason"}}
}

// AppendErrorJSON appends {"error":{…}} with the code, message and place of err's first problem. If there are
// several, its "problems" lists them all.
func AppendErrorJSON(dst []byte, err error) []byte {
	problems := problemsOf(err)
	dst = appendProblemMembers(append(dst, `{"error":{`...), problems[0])
	if len(problems) > 1 {
		dst = append(appendKey(dst, "problems"), '[')
		for _, p := range problems {
			dst = append(appendProblemMembers(append(appendComma(dst), '{'), p), '}')
		}
		dst = append(dst, ']')
	}
	return append(dst, "}}"...)
}

func appendProblemMembers(dst []byte, p *core.Error) []byte {
	dst = AppendStringJSON(appendKey(dst, "code"), string(p.Code))
	dst = AppendStringJSON(appendKey(dst, "message"), p.Message)
	if p.File != "" {
		dst = AppendStringJSON(appendKey(dst, "file"), p.File)
	}
	if p.Line > 0 {
		dst = strconv.AppendInt(appendKey(dst, "line"), int64(p.Line), 10)
	}
	if p.Column > 0 {
		dst = strconv.AppendInt(appendKey(dst, "column"), int64(p.Column), 10)
	}
	return dst
}

// ErrorElement returns <error code file line column>message</error> for err's first problem. If there are
// several, it holds a <problem> of the same form for each.
func ErrorElement(err error) *core.Element {
	problems := problemsOf(err)
	e := problemElement("error", problems[0])
	if len(problems) > 1 {
		for _, p := range problems {
			e.Add(problemElement("problem", p))
		}
	}
	return e
}

func problemElement(tag string, p *core.Error) *core.Element {
	attrs := []string{"code", string(p.Code)}
	if p.File != "" {
		attrs = append(attrs, "file", p.File)
	}
	if p.Line > 0 {
		attrs = append(attrs, "line", strconv.Itoa(p.Line))
	}
	if p.Column > 0 {
		attrs = append(attrs, "column", strconv.Itoa(p.Column))
	}
	e := core.NewElement(tag, attrs...)
	e.Text = p.Message
	return e
}
