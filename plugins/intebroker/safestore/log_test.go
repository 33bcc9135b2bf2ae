package safestore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/safestore"
)

func contents(t *testing.T, dir string) (files [][]byte) {
	names, _ := filepath.Glob(filepath.Join(dir, "safestore-0*.jsonl"))
	for _, name := range names {
		content, err := os.ReadFile(name)
		configtest.Must(t, err)
		files = append(files, content)
	}
	return files
}

func TestTheFilesHoldTheLatestLinesWholeAndWithinTheirLimits(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := safestore.Options{Dir: t.TempDir(), Rotate: 100, Keep: 400 * int64(seed%2)}
		stranger := filepath.Join(options.Dir, "safestore-notes.jsonl")
		configtest.Must(t, os.WriteFile(stranger, make([]byte, 1000), 0o600))
		var written []byte
		for range 3 {
			log, err := safestore.Open(options)
			configtest.Must(t, err)
			for range 4 {
				from := len(written)
				for range random.IntN(5) {
					written = fmt.Appendf(written, "%d%s\n", len(written), strings.Repeat("x", random.IntN(1+random.IntN(120))))
				}
				configtest.Must(t, log.Write(written[from:]))
			}
			configtest.Must(t, log.Close())
		}
		files := contents(t, options.Dir)
		for _, file := range files {
			if lines := bytes.Count(file, []byte("\n")); !bytes.HasSuffix(file, []byte("\n")) || len(file) > 100 && lines > 1 {
				t.Fatalf("seed %d: a file holds %q", seed, file)
			}
		}
		kept := bytes.Join(files, nil)
		enough := len(kept) == len(written) || options.Keep > 0 && len(kept) > 170
		if _, err := os.Stat(stranger); err != nil || !bytes.HasSuffix(written, kept) || !enough || options.Keep > 0 && len(kept) > 425 {
			t.Fatalf("seed %d: kept %d of %d bytes (%v)", seed, len(kept), len(written), err)
		}
	}
}

func TestARecordIsOneLineAndItsTimeCannotBeForged(t *testing.T) {
	forged := &core.Event{Topic: "two\nlines", Fields: []core.Field{{Name: "@received", Value: core.StringValue("1999")}}}
	for _, e := range []*core.Event{{}, forged} {
		line := safestore.AppendRecord(nil, e, time.Date(2026, 1, 5, 10, 30, 0, 5, time.FixedZone("", 3600)))
		var record map[string]string
		configtest.Must(t, json.Unmarshal(line, &record))
		configtest.Equal(t, record["@received"]+record["@topic"], "2026-01-05T09:30:00.000000005Z"+e.Topic)
		configtest.Equal(t, bytes.IndexByte(line, '\n'), len(line)-1)
	}
}
