package promises

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"testing"

	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
)

var keep = flag.String("keep", "", "write the data directory of TestAllThatIsStoredSurvivesAKill to this zip `file`, which must be new")

// Times are a century, so that a directory that is kept does not outlive them.
const (
	century = "36500d"
	lasting = `<inputFilters><filter use="retries" window="` + century + `"/></inputFilters>` +
		`<define tag="pair"><then><filter><EQ name="k" value="a"/></filter><filter><EQ name="k" value="z"/></filter></then></define>` +
		`<subscribe name="standing"><pair/><notification><pull/></notification></subscribe>`

	isA, isZ = `<filter><EQ name="k" value="a"/></filter>`, `<filter><EQ name="k" value="z"/></filter>`
	exact    = `{"@id":"exact","@topic":"/kept","@time":"2026-01-05T09:30:00.000000001Z","@publisher":"p","big":9007199254740993,"text":" é\n","nested":{"list":[1.5,true]}}`
)

// halfMatched are subscriptions that get a1 and a2 before the kill, and z after it.
var halfMatched = map[string]struct{ operator, notifies string }{
	"then":     {`<then within="` + century + `">` + isA + isZ + `</then>`, "a1+z a2+z"},
	"ref":      {`<then by="site"><filter as="first"><EQ name="k" value="a"/></filter><filter><LT name="n" ref="first.n"/></filter></then>`, "a2+z"},
	"not":      {`<then>` + isA + `<not><filter><EQ name="@id" value="a2"/></filter></not>` + isZ + `</then>`, "a2+z"},
	"sequence": {`<sequence>` + isA + isZ + `</sequence>`, "a1+z"},
	"and":      {`<and mode="single">` + isZ + isA + `</and>`, "a1+z"},
	"repeat":   {`<repeat min="3" within="` + century + `"><require>k</require></repeat>`, "a1+a2+z"},
	"rule":     {`<rule><beginGuard>` + isA + `</beginGuard><pattern operation="disjunct">` + isA + isZ + `</pattern><action operation="record"/><endGuard>` + isZ + `</endGuard></rule>`, "a2+z"},
	"defined":  {`<pair/>`, "a1+z a2+z"},
}

// fill stores one of everything, part of it in tables and part in the log, and kills the service.
func fill(t *testing.T) (dir string) {
	s := serve(t, t.TempDir(), configuration(t, lasting)...)
	for name, c := range halfMatched {
		s.pull(name, c.operator, "")
	}
	s.pull("window", `<window count="3"><require>k</require><sum name="n" as="total"/></window>`, "")
	s.do("PUT", "/v1/subscriptions/jobs?expires="+century, dt.Pulled(`<topic>/jobs</topic>`, `maxCount="4" maxDeliveries="1" deadLetter="failed"`))
	s.do("PUT", "/v1/queues/billing/topics/kept", "")
	s.do("POST", "/v1/messages", `<protocol><tuplespace><put attribute="open" type="int" value="12"/></tuplespace><request><registerAccount accountName="files"/></request></protocol>`)
	s.do("POST", "/v1/events", `{"@id":"a1","k":"a","site":"x","n":1}`+exact+`{"@id":"direct","@recipient":"billing"}`)
	s.crash()
	s.do("POST", "/v1/events", `{"@id":"a2","k":"a","site":"x","n":5}`)
	s.do("POST", "/v1/events", `{"@topic":"/jobs","@id":"j1"}{"@topic":"/jobs","@id":"j2"}{"@topic":"/jobs","@id":"j3"}{"@topic":"/jobs","@id":"j4"}{"@topic":"/jobs","@id":"j5"}`)
	jobs := s.all("jobs")
	ct.Equal(t, jobs.String(), "gap(1) j2 j3 j4 j5")
	s.do("POST", "/v1/subscriptions/jobs/ack", `{"cursors":["`+jobs[2].Cursor+`"]}`)
	s.do("POST", "/v1/subscriptions/jobs/nack", `{"cursors":["`+jobs[3].Cursor+`"],"reason":"no such account"}`)
	ct.Equal(t, s.fetch("subscriptions/jobs", "max=2&lease="+century).String(), "gap(1) j2")
	s.kill()
	return s.dir
}

// inspect holds a directory to what fill stored. What is added to the two must be optional for older directories.
func inspect(t *testing.T, dir string) {
	s := serve(t, dir, configuration(t, lasting)...)
	s.do("POST", "/v1/events", exact+`{"@id":"z","k":"z","site":"x","n":3}{"@id":"later","@topic":"/kept"}`, `{"accepted":3,"duplicates":1}`)
	for name, c := range halfMatched {
		ct.Equal(t, name+": "+s.all(name).String(), name+": "+c.notifies)
	}
	ct.Equal(t, s.all("standing").String(), "a1+z a2+z")
	s.do("GET", "/v1/subscriptions/window/events", "", `"total":9`)

	s.do("GET", "/v1/subscriptions/jobs", "", `"expires":"876000h0m0s"`, `"waiting":2,`, `"leased":1,`, `"acknowledged":1,`, `"dropped":1,`, `"deadLettered":1,`)
	ct.Equal(t, s.all("jobs").String(), "gap(1) j2 j5")
	ct.Equal(t, s.fetch("subscriptions/jobs", "max=9&lease=1s").String(), "j5")
	s.do("GET", "/v1/queues/failed/events", "", `"@id":"j4"`, "no such account")
	ct.Equal(t, s.fetch("queues/billing", "").String(), "exact direct later")
	s.do("GET", "/v1/queues/billing/events", "", exact)

	s.do("POST", "/v1/messages", `<protocol><tuplespace><get attribute="open"/></tuplespace><request><listAccounts/></request></protocol>`, `type="int" value="12"`, "files")
}

func TestAllThatIsStoredSurvivesAKill(t *testing.T) {
	dir := fill(t)
	if *keep != "" {
		file, err := os.OpenFile(*keep, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
		ct.Must(t, err)
		archive := zip.NewWriter(file)
		ct.Must(t, archive.AddFS(os.DirFS(dir)))
		ct.Must(t, archive.Close())
		ct.Must(t, file.Close())
	}
	inspect(t, dir)
}

// The directories in testdata are never written again. A version that stores something in a new way adds one.
func TestEveryEarlierVersionsDirectoryOpensWhole(t *testing.T) {
	files, err := filepath.Glob("testdata/*.zip")
	ct.Must(t, err)
	ct.Equal(t, len(files) > 0, true)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := zip.OpenReader(file)
			ct.Must(t, err)
			defer archive.Close()
			dir := t.TempDir()
			ct.Must(t, os.CopyFS(dir, archive))
			inspect(t, dir)
		})
	}
}

func TestATimerThatCameDueWhileTheServiceWasDownFiresAsUnobserved(t *testing.T) {
	s := serve(t, t.TempDir())
	s.pull("a", `<then within="3s">`+isA+`<not>`+isZ+`</not></then>`, "")
	s.do("POST", "/v1/events", `{"@id":"a1","k":"a"}`)
	s.crash()
	lines := s.fetch("subscriptions/a", "wait=1m")
	ct.Equal(t, lines.String(), "a1")
	ct.Equal(t, lines[0].Unobserved, true)
}
