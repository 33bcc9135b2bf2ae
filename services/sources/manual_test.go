package sources_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/espalier-pubsub/espalier/config/standard"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/protocoltest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/tuplespace"
)

func TestTheManualsExamplesDoWhatItSays(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(sharedtest.Root(), "docs", "directories.md"))
	ct.Must(t, err)
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```(?:xml|json)\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		blocks = append(blocks, block[1])
	}
	ct.Equal(t, len(blocks), 8)
	tuples, stateFilter, filter, register, event, source := blocks[0:2], blocks[2], blocks[3], blocks[4:6], blocks[6], blocks[7]

	rig := ct.Start(t, `<pack use="standard"/>`+filter, standard.Pack, tuplespace.Filter)
	ofState, ofSource := rig.Subscribe(stateFilter), rig.Subscribe(source)
	for _, exchange := range [][]string{tuples, register} {
		want, err := parser.Document("", []byte(exchange[1]), core.Limits{})
		ct.Must(t, err)
		ct.Equal(t, string(parser.AppendElement(nil, protocoltest.Send(t, rig, exchange[0]))), string(parser.AppendElement(nil, want)))
	}
	rig.Publish(event)
	ct.Equal(t, len(ct.Received(t, ofState)), 2)
	ct.Equal(t, len(ct.Received(t, ofSource)), 1)
}
