// Package wire is the binary protocol's frames, which the server and the client share.
//
// A frame is its [Kind] in one byte, the length of its payload in four (little-endian), and the payload.
// Whoever has several frames to send writes them at once; that is all the batching there is.
package wire

import "encoding/binary"

const (
	// Path is where a client asks for the upgrade.
	Path = "/v1/stream"
	// Protocol is the value of the Upgrade header, with the version.
	Protocol = "espalier/1"
	// Window is how many bytes of Publish frames may be unanswered before a client must wait. The server can
	// hold that many, so Credit frames never queue behind a publish that is waiting for a subscriber.
	Window = 1 << 20
	// MaxPayload is the longest payload of any frame.
	MaxPayload = 1 << 30
	// MissedPings is how many intervals of silence mean that the other side is gone.
	MissedPings = 4
)

// Kind says what a frame holds.
type Kind uint8

// The frames. A channel is a number by which the client names a subscription or a request.
const (
	Ping Kind = iota + 1 // either side: nothing

	Publish   // client: events
	Subscribe // client: channel, signed credit, the subscription's XML
	Message   // client: channel, the protocol message's XML
	Credit    // client: channel, bytes
	Cancel    // client: channel

	Hello    // server: the interval between pings in milliseconds
	Accepted // server: nothing; the oldest unanswered publish was taken whole
	Outcome  // server: the result and error of the oldest unanswered publish
	Answer   // server: channel, the subscription's name or the protocol message's answer
	Notify   // server: channel, notifications
	End      // server: channel, error
	Goodbye  // server: error

	Read   // client: channel, signed credit, a mailbox's path, the cursor to begin after
	Errand // client: channel, an acknowledgement, rejection or lease
)

// HeaderSize is the length of a frame without its payload.
const HeaderSize = 5

// Begin appends a frame's header. The caller appends the payload and then calls [Finish].
func Begin(dst []byte, kind Kind) (_ []byte, start int) {
	return append(dst, byte(kind), 0, 0, 0, 0), len(dst)
}

// Finish fills in the length of the frame that begins at start and ends with dst.
func Finish(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-HeaderSize))
	return dst
}

// Append appends a frame whose payload is the numbers, as varints, and then the rest.
func Append(dst []byte, kind Kind, rest []byte, numbers ...uint64) []byte {
	dst, start := Begin(dst, kind)
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return Finish(append(dst, rest...), start)
}

// Cut takes the first frame off whole frames that were made in this process.
func Cut(frames []byte) (kind Kind, payload, rest []byte) {
	end := HeaderSize + int(binary.LittleEndian.Uint32(frames[1:]))
	return Kind(frames[0]), frames[HeaderSize:end], frames[end:]
}
