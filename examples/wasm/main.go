//go:build wasip1

// Wasm is a WebAssembly module with one component of each kind, for a feed of card payments. Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o payments.wasm .
//
// and try it with
//
//	espalier match --config config.xml subscription.xml payments.jsonl
package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/plugins/wasm/guest"
)

func init() { guest.Declare(digits, luhn, settle, mask) }

func main() {}

var attribute = guest.String("name").Required().Doc("The attribute that holds the card number.")

var digits = guest.InputFilter{
	Name:    "digits",
	Doc:     "Takes spaces and hyphens out of a number, and refuses one that has anything else but digits.",
	Example: `<filter use="digits" name="card"/>`,
	Params:  guest.Params{attribute},
	New: func(a guest.Args) (guest.Admit, error) {
		name, separators := a.String("name"), strings.NewReplacer(" ", "", "-", "")
		return func(e guest.Event) (guest.Event, error) {
			v := e.Get(name)
			if !v.Present() {
				return e, nil
			}
			number := separators.Replace(v.String())
			if !allDigits(number) {
				return guest.Event{}, errors.New(name + " is not a number")
			}
			return e.With(name, guest.StringValue(number)), nil
		}, nil
	},
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

var luhn = guest.Predicate{
	Tag:     "luhn",
	Doc:     "Holds when the attribute is a number whose last digit is its Luhn check digit.",
	Example: `<filter><luhn name="card"/></filter>`,
	Params:  guest.Params{attribute},
	New: func(a guest.Args) (guest.Condition, error) {
		name := a.String("name")
		return func(e guest.Event) bool { return e.Any(name, hasCheckDigit) }, nil
	},
}

func hasCheckDigit(v guest.Value) bool {
	number, sum := v.String(), 0
	for i := range len(number) {
		digit := int(number[len(number)-1-i] - '0')
		if i%2 == 1 {
			digit = digit*2/10 + digit*2%10
		}
		sum += digit
	}
	return allDigits(number) && sum%10 == 0
}

var settle = guest.Operator{
	Tag:     "settle",
	Doc:     "Gathers its child's matches for each value of an attribute, and emits them as one when no more have come for a while.",
	Example: `<settle by="card" after="1m"><filter/></settle>`,
	Params: guest.Params{
		guest.String("by").Required().Doc("The attribute whose values are gathered apart."),
		guest.Duration("after").Default("1m").Positive().Doc("How long a value must stay quiet."),
	},
	Children: guest.ExactlyOne,
	New: func(b *guest.Build) (guest.Node, error) {
		by, after := b.String("by"), b.Duration("after")
		b.OnTimer(func(key string) {
			// The subscription's budget may have taken them all.
			if held := b.Held(key); len(held) > 0 {
				b.Emit(guest.Join(held[0], held[1:]...))
				b.Release(key, len(held))
			}
		})
		return guest.EachMatch(func(m guest.Match) {
			key := m.Last().Get(by).String()
			b.Hold(key, m)
			b.SetTimer(key, after)
		}), nil
	},
}

var mask = guest.OutputFilter{
	Name:    "mask",
	Doc:     "Hides all but the last four characters of an attribute.",
	Example: `<filter use="mask" name="card" except="auditors"/>`,
	Params:  guest.Params{attribute, guest.String("except").Doc("The group whose members see all of it.")},
	New: func(a guest.Args) (guest.Release, error) {
		name, except := a.String("name"), a.String("except")
		return func(to guest.Subscriber, e guest.Event) (guest.Event, error) {
			text := []rune(e.Get(name).String())
			hidden := len(text) - 4
			if hidden <= 0 || slices.Contains(to.Groups(), except) {
				return e, nil
			}
			return e.With(name, guest.StringValue(strings.Repeat("*", hidden)+string(text[hidden:]))), nil
		}, nil
	},
}
