package topic

import (
	"testing"

	"github.com/espalier-pubsub/espalier/internal/leaftest"
)

func TestSelectsByPattern(t *testing.T) {
	const events = `{"@id":"none"} {"@id":"s","@topic":"/sensors"} {"@id":"7","@topic":"sensors/7","n":1}
		{"@id":"7t","@topic":"/sensors/7/temperature","n":2} {"@id":"07t","@topic":"/sensors/7.0/temperature"} {"@id":"S","@topic":"/Sensors/7"}`
	leaftest.Expect(t, events, map[string]string{
		Topic.Example:                  "7t 07t",
		`<topic>sensors</topic>`:       "s",
		`<topic>/sensors/7</topic>`:    "7",
		`<topic>/sensors/7/</topic>`:   "",
		`<topic>/sensors/*</topic>`:    "7",
		`<topic>/sensors/7/*</topic>`:  "7t",
		`<topic>/sensors/**</topic>`:   "s 7 7t 07t",
		`<topic>/sensors/*/**</topic>`: "7 7t 07t",
		`<topic>*/7</topic>`:           "7 S",
		`<topic>/sens*</topic>`:        "",
		`<topic>**</topic>`:            "s 7 7t 07t S",
		`<filter><topic>/sensors/**</topic><GT name="n" value="1"/></filter>`: "7t",
		`<filter><topic>/sensors/**</topic><topic>/*/7</topic></filter>`:      "7",
	}, Topic)
}

func TestRefusesBadPatterns(t *testing.T) {
	leaftest.ExpectRefusals(t, map[string]string{
		`<topic>/a/**/b</topic>`: `s.xml:1:1: ** may only be the last segment of a topic, and is not in "/a/**/b"`,
		`<topic/>`:               `<topic> needs the parameter "pattern"`,
	}, Topic)
}
