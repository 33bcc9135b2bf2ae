package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// ErrOversize comes with a frame that was over the reader's limit. All but the first bytes of its payload
// have been skipped, and reading can go on.
var ErrOversize = errors.New("the frame is over the limit")

// Reader reads frames. Its memory follows the bytes that have come, not the lengths that headers claim.
type Reader struct {
	// Grow, if set, is told of a long frame as it comes. If it refuses, the frame is skipped as for [ErrOversize],
	// and comes with that refusal.
	Grow func(bytes int) error

	src        io.Reader
	buf        []byte
	start, end int // of what is read and not yet returned
	wanted     int // the size of buffer that suits the recent traffic
}

const (
	smallestRead  = 1 << 10
	largestRead   = 256 << 10
	oversizeStart = 2 * binary.MaxVarintLen64
)

// NewReader returns a reader of the frames in src.
func NewReader(src io.Reader) *Reader { return &Reader{src: src, wanted: smallestRead} }

// Next returns the next frame, whose payload is valid until the next call. It returns [io.EOF] only between frames.
func (r *Reader) Next(limit int) (Kind, []byte, error) {
	if err := r.need(HeaderSize); err != nil {
		return 0, nil, err
	}
	kind, length := Kind(r.buf[r.start]), int64(binary.LittleEndian.Uint32(r.buf[r.start+1:]))
	if length > int64(min(limit, MaxPayload)) {
		beginning, err := r.skip(length, ErrOversize)
		return kind, beginning, err
	}
	size := HeaderSize + int(length)
	for come := largestRead; come < size && r.Grow != nil; come += largestRead {
		if err := r.need(come); err != nil {
			return 0, nil, err
		}
		if refusal := r.Grow(largestRead); refusal != nil {
			beginning, err := r.skip(length, refusal)
			return kind, beginning, err
		}
	}
	if err := r.need(size); err != nil {
		return 0, nil, err
	}
	r.start += size
	return kind, r.buf[r.start-int(length) : r.start : r.start], nil
}

// Run returns the whole frames of one kind that come next and have been read already, about a [PieceSize] at
// most. It stops at a payload over the limit, never waits, and is valid as long as a payload is.
func (r *Reader) Run(kind Kind, limit int) []byte {
	first := r.start
	for r.end-r.start >= HeaderSize && Kind(r.buf[r.start]) == kind {
		length := int64(binary.LittleEndian.Uint32(r.buf[r.start+1:]))
		if length > int64(min(limit, r.end-r.start-HeaderSize, PieceSize-2*headroom-(r.start-first))) {
			break
		}
		r.start += HeaderSize + int(length)
	}
	return r.buf[first:r.start]
}

func (r *Reader) skip(length int64, why error) (beginning []byte, err error) {
	kept := int(min(length, oversizeStart))
	if err := r.need(HeaderSize + kept); err != nil {
		return nil, err
	}
	r.start += HeaderSize
	beginning = append(beginning, r.buf[r.start:r.start+kept]...)
	buffered := min(length, int64(r.end-r.start))
	if r.start += int(buffered); r.start == r.end && len(r.buf) > largestRead {
		r.buf, r.start, r.end = nil, 0, 0 // the rest may be long in coming
	}
	if _, err := io.CopyN(io.Discard, r.src, length-buffered); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return beginning, why
}

func (r *Reader) need(size int) error {
	for r.end-r.start < size {
		r.makeRoom()
		n, err := r.src.Read(r.buf[r.end:])
		if r.end += n; r.end == len(r.buf) {
			r.wanted = min(2*r.wanted, largestRead)
		} else if n < r.wanted/64 {
			r.wanted = max(r.wanted-r.wanted/8, smallestRead)
		}
		if err != nil && r.end-r.start < size {
			if errors.Is(err, io.EOF) && r.end > r.start {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}

func (r *Reader) makeRoom() {
	held := r.buf[r.start:r.end]
	size := max(r.wanted, 2*len(held))
	switch {
	case len(held) == len(r.buf), len(r.buf) < r.wanted, len(r.buf) > 8*size:
		r.buf = make([]byte, size)
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buf, held)
}

// Watched reads from a connection whose other side pings at an interval, and fails once that falls silent.
type Watched struct {
	io.Reader
	Conn     interface{ SetReadDeadline(time.Time) error }
	Interval time.Duration
}

func (w *Watched) Read(p []byte) (int, error) {
	_ = w.Conn.SetReadDeadline(time.Now().Add(MissedPings * w.Interval)) // if it is closed, Read says so
	return w.Reader.Read(p)
}
