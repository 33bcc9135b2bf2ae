package intebroker

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// admission refuses an event while that can still be done without failing the commit that it would share.
var admission = core.InputFilter{
	Name:    "queueable",
	Doc:     "Refuses an event whose recipient cannot have a queue and, in InteBroker's text format, one that is binary. The pack intebroker selects it.",
	Example: `<filter use="queueable"/>`,
	Rules:   core.Rules{Needs: []string{"service:intebroker", "service:mailbox"}},
	New: func(s *core.Setup) (core.Admit, error) {
		set, _ := core.Find[*options](s)
		boxes, ok := core.Find[*mailbox.Registry](s)
		if !ok {
			return nil, errNoMailboxes
		}
		return (&doorman{boxes: boxes, textOnly: set.format == formatText}).admit, nil
	},
}

var errNoMailboxes = core.Errorf(core.CodeMissingNeed, `the service "mailbox" is not one that queues can use`)

type doorman struct {
	boxes    *mailbox.Registry
	textOnly bool

	batch     uint64
	newcomers map[string]bool // the recipients in that batch that have no queue yet
}

func (d *doorman) admit(tx *core.Tx, e *core.Event) (*core.Event, error) {
	if d.textOnly {
		if err := checkText(e); err != nil {
			return nil, err
		}
	}
	if e.Recipient == "" || d.boxes.Box(queuePrefix+e.Recipient) != nil {
		return e, nil
	}
	if err := checkName("recipient", e.Recipient); err != nil {
		return nil, err
	}
	if batch, _ := tx.Batch(); batch != d.batch || d.newcomers == nil {
		d.batch, d.newcomers = batch, map[string]bool{}
	}
	d.newcomers[strings.Clone(e.Recipient)] = true
	if err := d.boxes.CheckRoom(queuePrefix+e.Recipient, len(d.newcomers)); err != nil {
		return nil, err
	}
	return e, nil
}

func checkText(e *core.Event) error {
	const refusal = `the service takes text only (<pack use="intebroker" format>), and `
	if !utf8.Valid(e.Body) || bytes.IndexByte(e.Body, 0) >= 0 {
		return core.Errorf(core.CodeRejected, refusal+"the body is not UTF-8 text")
	}
	var err error
	e.Walk(func(name string, v core.Value) {
		if err == nil && v.Type() == core.TypeBytes {
			err = core.Errorf(core.CodeRejected, refusal+"the attribute %s holds bytes", core.Quote(name))
		}
	})
	return err
}

const longestName = 255

// checkName says what is wrong with the name of a queue, calling it by the role that it has.
func checkName(role, name string) error {
	switch {
	case name == "" || len(name) > longestName:
		return core.Errorf(core.CodeBadValue, "the %s %s must have 1 to %d bytes, not %d", role, core.Quote(name), longestName, len(name))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return core.Errorf(core.CodeBadValue, "the %s %s must be UTF-8 text without control characters", role, core.Quote(name))
	}
	return nil
}
