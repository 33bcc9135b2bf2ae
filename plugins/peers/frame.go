package peers

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

const (
	path        = "/v1/peers"
	subprotocol = "espalier-peers.1"

	largestFrame = 64 << 20
	largestHead  = 8 << 20
	largestEvent = 32 << 20
)

// frame is one WebSocket message: a line of JSON, and then the cargo. An empty one keeps a link alive.
type frame struct {
	Hello  *hello  `json:"hello,omitempty"`
	Advert *advert `json:"advert,omitempty"`

	From  string `json:"from,omitempty"`
	Life  int    `json:"life,omitempty"` // links that it may yet pass, which ends a loop while nodes disagree on the graph
	Parts []part `json:"parts,omitempty"`
	Ack   *ack   `json:"ack,omitempty"`

	cargo []cargo // the events, each once however many parts have it
}

type hello struct {
	Node    string        `json:"node"`
	Timeout time.Duration `json:"timeout"`
}

// part is a stretch of the mailbox that the frame's source keeps for one node. Entries that the permissions deny
// are left out of it.
type part struct {
	To      string  `json:"to"`
	Epoch   string  `json:"epoch"`
	After   uint64  `json:"after"` // the position before it; 0 if all that came before is settled
	Through uint64  `json:"through"`
	Entries []entry `json:"entries"`
}

// entry is an event, a loss, or word that events were passed over while their node was away.
type entry struct {
	At    uint64  `json:"at"`
	Event int     `json:"e,omitempty"` // its place in the cargo, from 1
	Hops  int     `json:"hops,omitempty"`
	Lost  string  `json:"lost,omitempty"`
	Knew  *string `json:"knew,omitempty"` // the digests of the interest by which they were
}

// ack says how much of a mailbox is safe at the frame's source.
type ack struct {
	To      string `json:"to"`
	Epoch   string `json:"epoch"`
	Through uint64 `json:"through"`
}

// cargo is an event as [core.AppendEvent] writes it.
type cargo struct {
	bytes []byte
	event *core.Event // only at its source
}

func (c cargo) decode(limits core.Limits) (*core.Event, error) {
	return core.DecodeEvent(c.bytes, &limits)
}

func (f *frame) encode() []byte {
	encoded, _ := json.Marshal(f) // it has nothing that JSON lacks
	size := 1
	for _, load := range f.cargo {
		size += binary.MaxVarintLen32 + len(load.bytes)
	}
	encoded = append(slices.Grow(encoded, size), '\n')
	for _, load := range f.cargo {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(load.bytes))), load.bytes...)
	}
	return encoded
}

// decodeFrame keeps the message.
func decodeFrame(message []byte) (*frame, error) {
	head, rest, _ := bytes.Cut(message, []byte("\n"))
	if len(head) > largestHead {
		return nil, errors.New("a frame's first line is past the limit of " + core.FormatSize(largestHead))
	}
	f := new(frame)
	if err := json.Unmarshal(head, f); err != nil {
		return nil, fmt.Errorf("a frame is malformed: %w", err)
	}
	entries := 0
	for _, p := range f.Parts {
		entries += len(p.Entries)
	}
	for len(rest) > 0 {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) || len(f.cargo) == entries {
			return nil, errors.New("a frame's events are cut short, or more than its entries")
		}
		f.cargo, rest = append(f.cargo, cargo{bytes: rest[n : n+int(size)]}), rest[n+int(size):]
	}
	f.Life = min(f.Life, mostNodes)
	return f, f.checkParts()
}

func (f *frame) checkParts() error {
	const longestEpoch = 64
	for _, p := range f.Parts {
		if p.Epoch == "" || len(p.Epoch) > longestEpoch {
			return errors.New("a part has no sound epoch")
		}
		for _, e := range p.Entries {
			if e.Event < 0 || e.Event > len(f.cargo) || e.Hops < 0 || e.Hops > math.MaxInt32 || e.At > p.Through {
				return errors.New("an entry points outside its frame")
			}
		}
	}
	return nil
}
