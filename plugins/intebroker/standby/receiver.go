package standby

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"time"

	"github.com/espalier-pubsub/espalier/services/store"
)

// readAhead is how much of a feed is read at once. The changes in it share one commit of the copy, so that a
// standby with a slower disk keeps up.
const readAhead = 1 << 20

// receiver is the standby's end of a feed. As an [io.Reader] it yields the backup.
type receiver struct {
	source  *bufio.Reader
	decoder *gob.Decoder
	backup  []byte
	whole   bool
}

func newReceiver(source io.Reader) *receiver {
	buffered := bufio.NewReaderSize(source, readAhead)
	return &receiver{source: buffered, decoder: gob.NewDecoder(buffered)}
}

func (r *receiver) next() (f frame, err error) {
	switch err = r.decoder.Decode(&f); {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return frame{}, errors.New("the connection to the master has ended")
	case err != nil:
		return frame{}, err
	case f.End != "":
		return frame{}, errors.New("the master says: " + f.End)
	}
	return f, nil
}

func (r *receiver) Read(p []byte) (int, error) {
	for len(r.backup) == 0 {
		if r.whole {
			return 0, io.EOF
		}
		f, err := r.next()
		if err != nil {
			return 0, err
		}
		r.backup, r.whole = f.Backup, f.Whole
	}
	n := copy(p, r.backup)
	r.backup = r.backup[n:]
	return n, nil
}

// changes waits for a frame, and returns it with those that have come behind it. They are good despite an error.
func (r *receiver) changes() (changes []store.Change, err error) {
	for size := 0; ; {
		f, err := r.next()
		for _, c := range f.Changes {
			for _, w := range c.Writes {
				size += len(w.Key) + len(w.Value)
			}
		}
		if changes = append(changes, f.Changes...); err != nil || r.source.Buffered() == 0 || size >= readAhead {
			return changes, err
		}
	}
}

// watched sets off an alarm if one read takes too long. The time between reads, which is the standby's own
// disk's, does not count.
type watched struct {
	io.Reader
	alarm   *time.Timer
	timeout time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.alarm.Reset(w.timeout)
	defer w.alarm.Stop()
	return w.Reader.Read(p)
}
