package jetstore

import (
	"crypto/rand"
	"encoding/binary"
	"iter"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// An entry of the log takes one message or several in a row, and counts only once its last is there. JetStream's
// own atomic batches stop at 1,000 messages, and a value may be larger than one message.
//
// A message is the format, the entry's kind, flags, eight random bytes by which its writer knows it again, and
// a part of the entry.
const (
	logFormat  = 1
	headerSize = 3 + 8

	flagFirst, flagLast = 1, 2
)

type entryKind byte

const (
	entryCommit entryKind = 'c' // writes
	entryHolder entryKind = 'h' // a claim of the lease or, with term zero, its release
	entryBase   entryKind = 'b' // the holder again; every live record follows, so the log may begin here
)

type part struct {
	kind        entryKind
	first, last bool
	body        []byte
}

func messagesOf(kind entryKind, body []byte, room int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for flags := byte(flagFirst); ; flags = 0 {
			size := min(len(body), room-headerSize)
			if size == len(body) {
				flags |= flagLast
			}
			message := make([]byte, headerSize, headerSize+size)
			message[0], message[1], message[2] = logFormat, byte(kind), flags
			_, _ = rand.Read(message[3:]) // never fails
			if !yield(append(message, body[:size]...)) || size == len(body) {
				return
			}
			body = body[size:]
		}
	}
}

func parseMessage(message []byte) (part, error) {
	if len(message) < headerSize || message[0] != logFormat {
		return part{}, core.Errorf(store.CodeFormat, "is not in format %d: it is from a later version of Espalier, or from another program", logFormat)
	}
	return part{entryKind(message[1]), message[2]&flagFirst != 0, message[2]&flagLast != 0, message[headerSize:]}, nil
}

// appendWrites writes each key after its length, and each value after its length plus one; zero deletes.
func appendWrites(dst []byte, writes []core.Write) []byte {
	for _, w := range writes {
		dst = append(binary.AppendUvarint(dst, uint64(len(w.Key))), w.Key...)
		if w.Delete {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(w.Value))+1), w.Value...)
		}
	}
	return dst
}

func parseWrites(body []byte) (writes []core.Write, whole bool) {
	for len(body) > 0 {
		var w core.Write
		length, width := binary.Uvarint(body)
		if width <= 0 || length > uint64(len(body)-width) {
			return nil, false
		}
		w.Key, body = body[width:][:length], body[width:][length:]
		if length, width = binary.Uvarint(body); width <= 0 || length > uint64(len(body)-width)+1 {
			return nil, false
		}
		if body, w.Delete = body[width:], length == 0; !w.Delete {
			w.Value, body = body[:length-1], body[length-1:]
		}
		writes = append(writes, w)
	}
	return writes, true
}

func appendHolder(dst []byte, h Holder) []byte {
	return append(binary.AppendUvarint(dst, h.Term), h.Note...)
}

func parseHolder(body []byte) (h Holder, whole bool) {
	term, width := binary.Uvarint(body)
	if width <= 0 {
		return Holder{}, false
	}
	return Holder{term, body[width:]}, true
}
