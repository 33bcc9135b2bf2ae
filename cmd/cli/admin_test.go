package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func TestAdminRunsAQueueFromItsFirstTopicToShutdown(t *testing.T) {
	data := t.TempDir()
	service := start(t, "serve", "--listen", "127.0.0.1:0", "--data", data)
	t.Setenv("ESPALIER_URL", service.url())
	admin := func(line string) string { return run(t, append([]string{"admin"}, strings.Fields(line)...)...) }

	wantIn(t, admin("subscribe billing /orders"), `{"count":1,"message":"subscribed \"billing\" to \"orders\""}`)
	wantIn(t, admin("declare work --max-count 5 --format text"), `made the queue "work"`)
	run(t, "pub", "--topic", "orders", "--publisher", "SHOP\x1b[2J\tx", "n=1")
	run(t, "pub", "--to", "work", "n=2")
	wantIn(t, admin("queues"), `{"name":"billing","queued":1,`, "}\n"+`{"name":"work","queued":1,`)
	wantIn(t, admin("--format xml topics"), `<topic topic="orders" queue="billing">`)
	wantIn(t, admin("queues --format text"), "NAME     QUEUED  BYTES", "\nbilling  1  ")
	if table := admin("publishers --format text"); strings.ContainsAny(table, "\x1b\t") || !strings.Contains(table, "SHOP") {
		t.Errorf("the table is %q", table)
	}

	admin("pause --wait 0")
	wantIn(t, admin("status --format text"), "paused, 0 waiting", "undelivered            2")
	wantIn(t, start(t, "pub", "n=3").exits(1).err.String(), "publishers are paused")
	admin("resume")
	wantIn(t, admin("flush work")+admin("disconnect work")+admin("unsubscribe work"), "flushed 1 notification", "0 readers", "0 topics")
	wantIn(t, start(t, "admin", "flush", "absent").exits(1).err.String(), `espalier: there is no queue "absent"`)
	wantIn(t, start(t, "admin", "pause", "--wait", "soon").exits(1).err.String(), `"soon"`)
	admin("remove work")
	admin("shutdown")
	wantIn(t, service.exits(0).err.String(), "as an administrator has asked")

	t.Setenv("ESPALIER_URL", serve(t, "--data", data))
	wantIn(t, admin("status"), `"queues":1,"topics":1,`, `"queued":1`)
	wantIn(t, admin("remove-topic billing orders"), `"count":1`)
	if c := start(t, "admin", "topics", "--format", "text").exits(0); c.out.String() != "" || !strings.Contains(c.err.String(), "no topics") {
		t.Errorf("printed %q and said %q", c.out, c.err)
	}
}

func TestAdminSaysWhatIsWrongWithItsUsage(t *testing.T) {
	for line, want := range map[string]string{
		"admin":                       "needs a command",
		"admin puase":                 `did you mean "pause"`,
		"admin subscribe q":           "takes QUEUE TOPIC, and was given 1 argument",
		"admin status now":            "takes no arguments",
		"admin audit a --keep 100MiB": "at least twice rotate",
	} {
		wantIn(t, start(t, strings.Fields(line)...).exits(2).err.String(), want)
	}
}

func TestTheAuditorLogsWhatItMissedAndRepeatsNothing(t *testing.T) {
	t.Setenv("ESPALIER_URL", serve(t))
	dir := t.TempDir()
	audit := func(whileRunning func()) {
		auditor := start(t, "admin", "audit", "watch", "--dir", dir, "--max-count", "2")
		auditor.err.await(t, "auditing as watch")
		whileRunning()
		servetest.Await(t, "the auditor to catch up", func() bool { return strings.Contains(run(t, "admin", "auditors"), `"queued":0`) })
		auditor.interrupt()
		auditor.exits(0)
	}
	audit(func() { run(t, "pub", "--to", "clerk", "@id=a") })
	for _, id := range []string{"lost", "b", "c"} {
		run(t, "pub", "@id="+id)
	}
	audit(func() {})
	run(t, "admin", "remove-auditor", "watch")

	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 2 {
		t.Fatalf("the log is %q", files)
	}
	wantIn(t, readFile(t, files[0]), `"@id":"a"`, `"@recipient":"clerk"`)
	wantIn(t, readFile(t, files[1]), `{"@gap":1,"@reason":"`)
	replayed := run(t, append([]string{"match", "--time-from", "@received", write(t, "s.xml", `<filter><ABSENT name="@gap"/></filter>`)}, files...)...)
	if idsIn(t, replayed) != "b c" {
		t.Errorf("the log replays as %s", replayed)
	}
}
