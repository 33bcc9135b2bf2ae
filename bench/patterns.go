package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// patternFields all have values such as "host/42/917", of which "host/42/" is a prefix to test for.
var patternFields = [8]string{"account", "device", "host", "order", "path", "product", "region", "user"}

// fieldTest wants a field to equal a text, or to begin with it.
type fieldTest struct {
	field  int
	text   string
	prefix bool
}

// pattern is tests on different fields, which must all hold. The first is an equality.
type pattern []fieldTest

// sample is an event and the numbers of the patterns that it matches, in order.
type sample struct {
	json    []byte
	matches []int
}

// makePatterns returns the same each time: patterns of one equality and one prefix, a third of them with a further
// test of either kind, and as many events. Every tenth pattern shares its first two tests with the one before.
// Each event is made for a pattern, but one in four then fails its last test.
func makePatterns(count int) (patterns []pattern, samples []sample) {
	random := rand.New(rand.NewPCG(7, 7))
	byEquality := map[string][]int{}
	for i := range count {
		p := randomPattern(random)
		if i%10 == 9 {
			p = patterns[i-1][:2]
		}
		patterns, byEquality[p[0].text] = append(patterns, p), append(byEquality[p[0].text], i)
	}
	for i := range count {
		target := patterns[random.IntN(count)]
		if i%4 == 3 {
			target = target[:len(target)-1]
		}
		var s sample
		var members []string
		values := target.randomValues(random)
		for field, value := range values {
			members = append(members, fmt.Sprintf("%q:%q", patternFields[field], value))
			for _, candidate := range byEquality[value] {
				if patterns[candidate].holds(values) {
					s.matches = append(s.matches, candidate)
				}
			}
		}
		slices.Sort(s.matches)
		s.json = []byte("{" + strings.Join(members, ",") + "}")
		samples = append(samples, s)
	}
	return patterns, samples
}

func randomPrefix(random *rand.Rand, field int) string {
	return fmt.Sprintf("%s/%02d/", patternFields[field], random.IntN(100))
}

func randomEnd(random *rand.Rand) string { return fmt.Sprintf("%03d", random.IntN(1000)) }

// randomPattern puts the equality on the field whose name sorts first. That is Quamina's best case: it tests fields
// in that order, and tries one by one the patterns that begin with the same test, as many would with a prefix.
func randomPattern(random *rand.Rand) (p pattern) {
	fields := random.Perm(len(patternFields))[:2+random.IntN(3)/2]
	slices.Sort(fields)
	for i, field := range fields {
		test := fieldTest{field, randomPrefix(random, field), i == 1 || i == 2 && random.IntN(2) == 0}
		if !test.prefix {
			test.text += randomEnd(random)
		}
		p = append(p, test)
	}
	return p
}

// randomValues returns a value for every field, such that the pattern holds.
func (p pattern) randomValues(random *rand.Rand) (values [len(patternFields)]string) {
	for field := range values {
		values[field] = randomPrefix(random, field) + randomEnd(random)
	}
	for _, test := range p {
		if values[test.field] = test.text; test.prefix {
			values[test.field] += randomEnd(random)
		}
	}
	return values
}

func (p pattern) holds(values [len(patternFields)]string) bool {
	return !slices.ContainsFunc(p, func(test fieldTest) bool {
		value := values[test.field]
		return value != test.text && (!test.prefix || !strings.HasPrefix(value, test.text))
	})
}

// write gives each test's field and text to the format of its kind.
func (p pattern) write(equality, prefix string) (tests []string) {
	for _, test := range p {
		format := equality
		if test.prefix {
			format = prefix
		}
		tests = append(tests, fmt.Sprintf(format, patternFields[test.field], test.text))
	}
	return tests
}
