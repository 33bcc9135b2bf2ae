package wire_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/internal/wire"
	"github.com/espalier-pubsub/espalier/core"
)

// dribble hands out its bytes in pieces of random sizes.
type dribble struct {
	rest   []byte
	random *rand.Rand
}

func (d *dribble) Read(p []byte) (int, error) {
	if len(d.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), 1<<d.random.IntN(20))], d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func TestFramesSurviveAnySplitOfTheStream(t *testing.T) {
	const limit = 100_000
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream []byte
		var payloads [][]byte
		for i := range 40 {
			payload := make([]byte, random.IntN(1<<random.IntN(19)))
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(payload)
			stream, payloads = wire.Append(stream, wire.Kind(i), payload), append(payloads, payload)
		}
		wantEnd := io.EOF
		if seed%2 == 1 {
			last := wire.Append(nil, wire.Publish, make([]byte, random.IntN(2*limit)))
			stream, wantEnd = append(stream, last[:1+random.IntN(len(last)-1)]...), io.ErrUnexpectedEOF
		}
		frames := wire.NewReader(&dribble{stream, random})
		for i, want := range payloads {
			kind, got, err := frames.Next(limit)
			if len(want) > limit && errors.Is(err, wire.ErrOversize) && len(got) > 0 {
				want, err = want[:len(got)], nil
			}
			if err != nil || kind != wire.Kind(i) || len(got) > limit || !bytes.Equal(got, want) {
				t.Fatalf("seed %d, frame %d: kind %d, %d bytes, %v", seed, i, kind, len(got), err)
			}
		}
		if _, _, err := frames.Next(limit); !errors.Is(err, wantEnd) {
			t.Fatalf("seed %d: want %v, got %v", seed, wantEnd, err)
		}
	}
}

func TestAClaimedLengthCostsNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := wire.NewReader(bytes.NewReader([]byte{2, 0, 0, 0, 0x40, 1, 2, 3})).Next(wire.MaxPayload)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || spent > 1<<20 {
		t.Errorf("%v after allocating %d bytes", err, spent)
	}
}

func randomNotifications(random *rand.Rand) []core.Notification {
	all := make([]core.Notification, 1+random.IntN(8))
	for i := range all {
		n := &all[i]
		if random.IntN(4) > 0 {
			n.Cursor = core.Cursor{Epoch: []string{"", "a", "b"}[random.IntN(3)], Position: random.Uint64()}
		}
		if n.Unobserved = random.IntN(2) == 0; random.IntN(4) == 0 {
			n.Gap, n.Reason = []int64{core.UnknownCount, 1, 1 << 62}[random.IntN(3)], "why"
			continue
		}
		for range 1 + random.IntN(3) {
			n.Events = append(n.Events, &core.Event{ID: fmt.Sprint(random.Int()), Fields: []core.Field{{Name: "n", Value: core.IntValue(random.Int64())}}})
		}
	}
	return all
}

func TestNotificationsRoundTrip(t *testing.T) {
	for seed := range uint64(500) {
		sent := randomNotifications(rand.New(rand.NewPCG(seed, 0)))
		kind, payload, rest := wire.Cut(wire.AppendNotifications(nil, wire.Notify, seed, "", sent))
		frame := wire.Notifications{Payload: wire.Payload{Rest: payload}}
		if kind != wire.Notify || len(rest) > 0 || frame.Uint() != seed {
			t.Fatalf("seed %d: the frame is wrong", seed)
		}
		for _, want := range sent {
			got := next(&frame)
			sameEvents := slices.EqualFunc(got.Events, want.Events, (*core.Event).Identical)
			if got.Events, want.Events = nil, nil; frame.Err != nil || !sameEvents || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: want %+v, got %+v, %v", seed, want, got, frame.Err)
			}
		}
		if len(frame.Rest) > 0 {
			t.Fatalf("seed %d: %d bytes are left", seed, len(frame.Rest))
		}
	}
}

func TestErrorsKeepTheirCodesPlacesAndEvent(t *testing.T) {
	placed := core.Position{File: "a.xml", Line: 3, Column: 5}.Errorf(core.CodeUnknownTag, "unknown")
	for _, sent := range []error{placed, core.ErrClosed, errors.Join(placed, core.ErrDuplicate), &core.EventError{Index: 2, Err: placed}} {
		_, payload, _ := wire.Cut(wire.AppendOutcome(nil, 9, core.Result{Accepted: 3, Duplicates: 2, Dropped: 1}, sent))
		p := wire.Payload{Rest: payload}
		if result, got := p.Outcome(); !reflect.DeepEqual(got, sent) || result != (core.Result{Accepted: 3, Duplicates: 2, Dropped: 1}) || p.Err != nil {
			t.Errorf("sent %v, got %v with %+v", sent, got, result)
		}
	}
}

// These are the examples of docs/wire.md, on which clients in other languages rely.
func TestTheBytesOfTheManual(t *testing.T) {
	e := &core.Event{Topic: "/q", Fields: []core.Field{{Name: "n", Value: core.IntValue(7)}}}
	for want, got := range map[string][]byte{
		"020d000000" + "09000000" + "02022f7101016e020e":      wire.Append(nil, wire.Publish, wire.AppendEvent(nil, e)),
		"030d000000" + "01" + "808008" + "3c66696c7465722f3e": wire.Append(nil, wire.Subscribe, []byte("<filter/>"), 1, wire.Signed(65536)),
		"0800000000": wire.AppendOutcome(nil, 1, core.Result{Accepted: 1}, nil),
		"0b13000000" + "01" + "0301610501" + "09000000" + "02022f7101016e020e": wire.AppendNotifications(nil, wire.Notify, 1, "", []core.Notification{{Cursor: core.Cursor{Epoch: "a", Position: 5}, Events: []*core.Event{e}}}),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("want %s, got %x", want, got)
		}
	}
}

func TestAFullQueueHasRoomOnceItIsTaken(t *testing.T) {
	q := wire.NewQueue()
	q.Send(wire.Ping, make([]byte, 100))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if q.AwaitRoom(ended, 106) != nil || q.AwaitRoom(ended, 105) == nil {
		t.Fatal("the limit is not where it should be")
	}
	go func() { <-q.Ready(); q.Take().Release() }()
	if err := q.AwaitRoom(t.Context(), 105); err != nil || q.Take() != nil {
		t.Errorf("got %v", err)
	}
}

func TestRunsOfFramesPassThroughAQueueWholeAndInOrder(t *testing.T) {
	const limit = 3 * wire.PieceSize / 2
	random := rand.New(rand.NewPCG(2, 0))
	var sent []byte
	for i := range 2000 {
		kind, size := wire.Publish, random.IntN(300)
		if random.IntN(400) == 0 {
			kind, size = wire.Kind(random.IntN(3)), random.IntN(limit)
		}
		sent = wire.Append(sent, kind, bytes.Repeat([]byte{byte(i)}, size))
	}
	frames, q, runs := wire.NewReader(bytes.NewReader(sent)), wire.NewQueue(), 0
	for {
		if run := frames.Run(wire.Publish, limit); len(run) > 0 {
			q.Forward(run)
			runs++
		} else if kind, payload, err := frames.Next(limit); err == nil {
			q.Send(kind, payload)
		} else {
			break
		}
	}
	var got []byte
	for len(got) < len(sent) {
		select {
		case <-q.Ready():
		default:
			t.Fatalf("no signal after %d of %d bytes", len(got), len(sent))
		}
		piece := q.Take()
		if _, _, others := wire.Cut(piece.Bytes); len(others) > 0 && len(piece.Bytes) > wire.PieceSize {
			t.Errorf("a piece of several frames has %d bytes", len(piece.Bytes))
		}
		got = append(got, piece.Bytes...)
		piece.Release()
	}
	if !bytes.Equal(got, sent) || runs == 0 {
		t.Errorf("%d runs, and the bytes are equal: %v", runs, bytes.Equal(got, sent))
	}
}

func TestARunStopsAtAFrameOverTheLimit(t *testing.T) {
	small := wire.Append(nil, wire.Publish, make([]byte, 10))
	frames := wire.NewReader(bytes.NewReader(slices.Concat(small, small, wire.Append(nil, wire.Publish, make([]byte, 11)))))
	if _, _, err := frames.Next(10); err != nil || !bytes.Equal(frames.Run(wire.Publish, 10), small) {
		t.Errorf("want just the second frame; the first gave %v", err)
	}
}

func FuzzPayloads(f *testing.F) {
	f.Add(wire.AppendNotifications(nil, wire.Notify, 1, "", randomNotifications(rand.New(rand.NewPCG(1, 0))))[wire.HeaderSize+1:])
	f.Add(wire.AppendError(nil, &core.EventError{Index: 1, Err: core.ErrClosed}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		_ = (&wire.Payload{Rest: payload}).Failure()
		for frame := (wire.Notifications{Payload: wire.Payload{Rest: payload}}); len(frame.Rest) > 0; {
			before := len(frame.Rest)
			if n := next(&frame); len(frame.Rest) >= before || frame.Err == nil && slices.Contains(n.Events, nil) {
				t.Fatalf("got %+v with %d of %d bytes left", n, len(frame.Rest), before)
			}
		}
	})
}

func next(frame *wire.Notifications) (n core.Notification) {
	frame.Read(&n, nil)
	return n
}
