package intebroker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
	"github.com/espalier-pubsub/espalier/services/store/pebblestore"
)

func TestAnAuditorGetsEveryEventWhileItIsAwayToo(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, onDisk(dir))
	s.publish("before")
	must(t, s.Audit(s.ctx, "watch"))
	must(t, s.Audit(s.ctx, "watch"))
	s.publish("a:x b>clerk")
	s.stop()
	s = serve(t, onDisk(dir))
	s.publish("c")
	equal(t, waiting(t, s.broker(), "auditor/watch"), "a b c")
	consumer, err := s.client.Mailbox(control.AuditorPath("watch")).Consume(s.ctx)
	must(t, err)
	n, err := consumer.Next(s.ctx)
	must(t, err)
	equal(t, n.Events[0].ID, "a")
	auditors, err := s.Auditors(s.ctx)
	must(t, err)
	equal(t, len(auditors) == 1 && auditors[0].Queued == 3 && auditors[0].Connected, true)
	equal(t, s.status().Queues, 1)

	must(t, s.RemoveAuditor(s.ctx, "watch"))
	s.publish("d")
	equal(t, waiting(t, s.broker(), "auditor/watch"), "no such mailbox")
}

// logged returns the ids in a safestore.
func logged(t *testing.T, dir string) string {
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	var ids []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, e := range configtest.Events(t, string(text)) {
			equal(t, e.Get("@received").String(), "2026-01-05T09:30:00Z")
			ids = append(ids, e.ID)
		}
	}
	return strings.Join(ids, " ")
}

func TestTheSafestoreIsOffUnlessAskedForAndThenHasAllThatIsAnswered(t *testing.T) {
	dir := t.TempDir()
	log := filepath.Join(dir, "safestore")
	s := serve(t, onDisk(dir))
	s.publish("unlogged")
	if _, err := os.Stat(log); err == nil || s.status().Safestore {
		t.Fatal("the safestore is on")
	}
	must(t, s.running.Reload(s.ctx, configtest.File, document(onDisk(dir)+`<pack use="intebroker" safestore="true"/>`)))
	s.publish("a:x b>clerk")
	equal(t, logged(t, log), "a b")
	equal(t, s.status().Safestore, true)
}

func TestASafestoreThatCannotBeWrittenRefusesThePublishAndRecovers(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	s := serve(t, inMemory+`<services><service use="safestore" rotate="1" dir="`+log+`"/></services>`)
	s.publish("a>q")
	must(t, os.Rename(log, log+".away"))
	refused(t, s.try("b>q"), core.CodeCommitFailed, "cannot write the safestore")
	must(t, os.Rename(log+".away", log))
	s.publish("c>q")
	equal(t, logged(t, log), "a c")
	s.holds("q", "a c")
}

func TestASafestoreNeedsADirectoryAndSensibleSizes(t *testing.T) {
	known := configtest.Registry(t, kit, pebblestore.Store, safestore.Service)
	for entry, want := range map[string]string{
		`<pack use="intebroker" safestore="true"/>`:                   `needs one of its own: <service use="safestore" dir=`,
		`<services><service use="safestore" keep="1MiB"/></services>`: "at least twice rotate (64MiB)",
	} {
		_, err := config.Start(t.Context(), "c.xml", configtest.Document(`<pack use="kit"/>`+inMemory+entry), known, config.Options{})
		if err == nil {
			t.Fatalf("%s started", entry)
		}
		says(t, err.Error(), "c.xml:2:", want)
	}
}
