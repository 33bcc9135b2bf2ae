package filter

import (
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	longestExpression = 128 << 10
	// mostInstructions bounds an expression's memory, which a few repeats can make far larger than its text.
	mostInstructions = 20_000
	// mostForOnePass is the largest expression that gets the tables of the faster, one-pass matcher. Each
	// instruction has a copy of all the ranges that may follow it, so they grow with the square of the size.
	mostForOnePass = 32
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[imsU]*i`)
	wideRange   = regexp.MustCompile(`-(?:\\x\{[[:xdigit:]]+|[^\x00-\x7f])`)
)

// costOfParsing estimates from the text alone, in bytes, the two things that the parser writes out before any
// limit can be checked: the table of each Unicode class and, where case is ignored, every character of a range.
func costOfParsing(pattern string) int {
	const bytesPerClass, bytesPerCharacter, lastWithCase = 16 << 10, 8, 0x1E943
	cost := bytesPerClass * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	if !strings.Contains(pattern, "(?") || !ignoresCase.MatchString(pattern) {
		return cost
	}
	for _, at := range wideRange.FindAllStringIndex(pattern, -1) {
		first, _ := utf8.DecodeLastRuneInString(pattern[:at[0]]) // of an escape this is ASCII, which errs on the safe side
		last, _ := utf8.DecodeRuneInString(pattern[at[0]+1:])
		if digits, escaped := strings.CutPrefix(pattern[at[0]:at[1]], `-\x{`); escaped {
			code, _ := strconv.ParseUint(digits, 16, 21)
			last = rune(code)
		}
		cost = min(cost+bytesPerCharacter*int(max(min(last, lastWithCase)-first, 0)), 1<<30)
	}
	return cost
}

// costOfCompiling estimates the bytes that a compiled expression takes.
func costOfCompiling(instructions int) int {
	const bytesPerInstruction, bytesPerCopy = 64, 16
	if instructions > mostForOnePass {
		return instructions * bytesPerInstruction
	}
	return instructions * (bytesPerInstruction + instructions*bytesPerCopy)
}

// countInstructions estimates the size of the compiled expression without compiling it.
func countInstructions(re *syntax.Regexp) int {
	const rangeEndsPerInstruction = 10 // that take as much memory
	count := 1
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass:
		return 1 + len(re.Rune)/rangeEndsPerInstruction
	}
	for _, sub := range re.Sub {
		count += countInstructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		if body := re.Sub[0]; body.Op == syntax.OpCharClass { // the copies share their ranges
			return count + 2*max(re.Min, re.Max)
		}
		return count * max(re.Min, re.Max, 1)
	}
	return count
}
