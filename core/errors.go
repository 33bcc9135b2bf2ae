package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Code tells programs what kind of thing went wrong. Components may define their own.
type Code string

// The codes that the core and the built-in components use.
const (
	CodeSyntax           Code = "syntax"
	CodeUnknownTag       Code = "unknown-tag"
	CodeUnknownParameter Code = "unknown-parameter"
	CodeMissingParameter Code = "missing-parameter"
	CodeBadValue         Code = "bad-value"
	CodeBadStructure     Code = "bad-structure"
	CodeTooLarge         Code = "too-large"
	CodeUnknownComponent Code = "unknown-component"
	CodeMissingNeed      Code = "missing-dependency"
	CodeCycle            Code = "cycle"
	CodeConflict         Code = "conflict"
	CodeFilterOrder      Code = "filter-order"
	CodeUnmetNeed        Code = "unmet-need"
	CodeInUse            Code = "in-use"
	CodeNotFound         Code = "not-found"
	CodeRejected         Code = "rejected"
	CodeRateLimited      Code = "rate-limited"
	CodeDenied           Code = "denied"
	CodeUnauthenticated  Code = "unauthenticated" // other credentials, or any, might be allowed
	CodeOverflow         Code = "overflow"
	CodeOverBudget       Code = "over-budget"
	CodeCommitFailed     Code = "commit-failed"
	CodeUnavailable      Code = "unavailable"
	CodeClosed           Code = "closed"
	CodeInternal         Code = "internal"
)

// ErrClosed is returned by a broker, session or subscription that has been closed.
var ErrClosed error = &Error{Code: CodeClosed, Message: "closed"}

// Position is a place in a document. Lines and columns count from 1; zero means unknown.
type Position struct {
	File         string
	Line, Column int
}

// String returns "file:line:column", leaving out what is unknown.
func (p Position) String() string {
	var parts []string
	if p.File != "" {
		parts = append(parts, p.File)
	}
	if p.Line > 0 {
		parts = append(parts, strconv.Itoa(p.Line))
		if p.Column > 0 {
			parts = append(parts, strconv.Itoa(p.Column))
		}
	}
	return strings.Join(parts, ":")
}

// Errorf returns an error at p.
func (p Position) Errorf(code Code, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: cause.Error(), Position: p, cause: errors.Unwrap(cause)}
}

// Locate gives p to every problem in err that has no place yet. It returns nil for nil.
func (p Position) Locate(err error) error {
	var located []error
	for _, problem := range Problems(err) {
		if problem.Line == 0 {
			placed := *problem
			placed.Position = p
			problem = &placed
		}
		located = append(located, problem)
	}
	if len(located) == 1 {
		return located[0]
	}
	return errors.Join(located...)
}

// Error has a code for programs, a sentence for people and, for a fault in a document, its place.
type Error struct {
	Code    Code
	Message string
	Position
	cause error
}

// Errorf returns an error with no place. The verb %w keeps a cause.
func Errorf(code Code, format string, args ...any) error {
	return Position{}.Errorf(code, format, args...)
}

// Error returns the message, after the place if there is one.
func (e *Error) Error() string {
	if place := e.Position.String(); place != "" { //nolint:staticcheck // e.String would read as the whole error
		return place + ": " + e.Message
	}
	return e.Message
}

// Unwrap returns the cause, if one was kept.
func (e *Error) Unwrap() error { return e.cause }

// Is makes every error with [CodeClosed] match [ErrClosed], also after it has crossed the network.
func (e *Error) Is(target error) bool { return target == ErrClosed && e.Code == CodeClosed }

// Problems takes apart errors joined by [errors.Join]. An error without a code gets [CodeRejected].
func Problems(err error) []*Error {
	switch err := err.(type) { //nolint:errorlint // a wrapper's own words must not be lost
	case nil:
		return nil
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() []error }:
		var all []*Error
		for _, inner := range err.Unwrap() {
			all = append(all, Problems(inner)...)
		}
		return all
	}
	return []*Error{{Code: CodeOf(err), Message: err.Error(), cause: err}}
}

// CodeOf returns the code of the first [Error] in err, [CodeRejected] if it has none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return CodeRejected
}

// Quote makes users' text safe for a message: escaped, and cut short if it is long.
func Quote(text string) string {
	const longest = 80
	if len(text) <= longest {
		return strconv.Quote(text)
	}
	end := longest
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(text[:end]) + "…"
}
