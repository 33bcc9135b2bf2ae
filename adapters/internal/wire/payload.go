package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// ErrMalformed is the error of a payload that is not what its frame's kind promises.
var ErrMalformed = core.Errorf(core.CodeSyntax, "a frame is cut short or malformed")

// Payload reads the parts of a payload in turn. After a fault it returns zero values, so callers check Err
// once, at the end.
type Payload struct {
	Rest []byte
	Err  error
}

func (p *Payload) fail(err error) {
	if p.Rest = nil; p.Err == nil {
		p.Err = err
	}
}

// Uint reads a varint.
func (p *Payload) Uint() uint64 {
	n, width := binary.Uvarint(p.Rest)
	if width <= 0 {
		p.fail(ErrMalformed)
		return 0
	}
	p.Rest = p.Rest[width:]
	return n
}

// Int reads a number that was written as [Signed].
func (p *Payload) Int() int64 {
	n := p.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Signed returns the form in which a number that may be negative is sent.
func Signed(n int64) uint64 { return uint64(n<<1) ^ uint64(n>>63) }

// Count reads a varint that fits an int on any machine.
func (p *Payload) Count() int {
	n := p.Uint()
	if n > math.MaxInt32 {
		p.fail(ErrMalformed)
		return 0
	}
	return int(n)
}

func (p *Payload) take(n uint64) []byte {
	if n > uint64(len(p.Rest)) {
		p.fail(ErrMalformed)
		return nil
	}
	taken := p.Rest[:n]
	p.Rest = p.Rest[n:]
	return taken
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (p *Payload) text() []byte { return p.take(p.Uint()) }

// AppendEvent appends an event after its length, which has four bytes so that it can be filled in afterwards.
func AppendEvent(dst []byte, e *core.Event) []byte {
	start := len(dst)
	dst = core.AppendEvent(append(dst, 0, 0, 0, 0), e)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// EventBytes reads what [AppendEvent] wrote, for [core.DecodeEvent].
func (p *Payload) EventBytes() []byte {
	if length := p.take(4); length != nil {
		return p.take(uint64(binary.LittleEndian.Uint32(length)))
	}
	return nil
}

// AppendError appends an error, which may be nil, with the event that it blames, each problem's code and place,
// and the result of a method RetryAfter() time.Duration in its chain.
func AppendError(dst []byte, err error) []byte {
	blamed := 0
	if e, ok := err.(*core.EventError); ok { //nolint:errorlint // a wrapper's own words must not be lost
		blamed, err = e.Index+1, e.Err
	}
	problems := core.Problems(err)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(blamed)), uint64(len(problems)))
	for _, p := range problems {
		dst = appendText(appendText(appendText(dst, string(p.Code)), p.Message), p.File)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(p.Line)), uint64(p.Column))
	}
	if err == nil {
		return dst
	}
	var passing interface{ RetryAfter() time.Duration }
	var wait time.Duration
	if errors.As(err, &passing) {
		wait = max(passing.RetryAfter(), 1)
	}
	return binary.AppendUvarint(dst, uint64(wait))
}

// passingFailure is a refusal that came with a time to wait.
type passingFailure struct {
	error
	wait time.Duration
}

// Unwrap has the form that [core.Problems] takes apart, so that each problem keeps its place.
func (f passingFailure) Unwrap() []error { return []error{f.error} }

// RetryAfter returns how long the service asked the client to wait.
func (f passingFailure) RetryAfter() time.Duration { return f.wait }

// Failure reads what [AppendError] wrote.
func (p *Payload) Failure() (failure error) {
	var problems []error
	blamed := p.Count()
	for n := p.Count(); n > 0 && p.Err == nil; n-- {
		problems = append(problems, &core.Error{
			Code: core.Code(p.text()), Message: string(p.text()),
			Position: core.Position{File: string(p.text()), Line: p.Count(), Column: p.Count()},
		})
	}
	if failure = errors.Join(problems...); len(problems) == 1 {
		failure = problems[0]
	}
	if failure == nil {
		return nil
	}
	if wait := time.Duration(p.Uint()); wait > 0 {
		failure = passingFailure{failure, wait}
	}
	if blamed > 0 {
		return &core.EventError{Index: blamed - 1, Err: failure}
	}
	return failure
}

// AppendOutcome appends the answer to a Publish frame that held a number of events.
func AppendOutcome(dst []byte, events int, result core.Result, err error) []byte {
	if err == nil && result == (core.Result{Accepted: events}) {
		return Append(dst, Accepted, nil)
	}
	return Append(dst, Outcome, AppendError(nil, err), uint64(result.Accepted), uint64(result.Duplicates), uint64(result.Dropped))
}

// Outcome reads the payload of an Outcome frame.
func (p *Payload) Outcome() (result core.Result, failure error) {
	return core.Result{Accepted: p.Count(), Duplicates: p.Count(), Dropped: p.Count()}, p.Failure()
}
