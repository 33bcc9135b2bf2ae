package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// A backup is a line that gives its format, then frames, the last of them empty. A frame is the length of
// its records, the records, and the CRC-32C of all frames' lengths and records so far. A record is a key and
// a value, each with its length as a varint.
const (
	backupTitle  = "espalier backup, format "
	backupFormat = 1
	frameSize    = 1 << 20 // a frame ends with the record that reaches this
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Backup writes all that a store holds at one moment, while commits go on. Any engine can restore it.
func Backup(w io.Writer, s Store) error {
	if _, err := fmt.Fprintf(w, "%s%d\n", backupTitle, backupFormat); err != nil {
		return err
	}
	var sum uint32
	frame := make([]byte, 4)
	send := func() error {
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		sum = crc32.Update(sum, castagnoli, frame)
		_, err := w.Write(binary.BigEndian.AppendUint32(frame, sum))
		frame = frame[:4]
		return err
	}
	err := s.Range(nil, nil, func(key, value []byte) error {
		frame = append(binary.AppendUvarint(frame, uint64(len(key))), key...)
		frame = append(binary.AppendUvarint(frame, uint64(len(value))), value...)
		if len(frame) < frameSize {
			return nil
		}
		return send()
	})
	if err == nil && len(frame) > 4 {
		err = send()
	}
	if err != nil {
		return err
	}
	return send()
}

// Restore fills an empty store from a backup. After an error the store may hold a part, and must be thrown away.
func Restore(s Store, backup io.Reader) error {
	if empty, err := isEmpty(s); !empty {
		return errors.Join(err, core.Errorf(core.CodeConflict, "a backup can be restored only into an empty store"))
	}
	return readBackup(backup, s.Commit)
}

// CheckBackup reads a backup to its end, and reports whether it is whole.
func CheckBackup(backup io.Reader) error {
	return readBackup(backup, func([]core.Write) error { return nil })
}

func readBackup(backup io.Reader, commit func([]core.Write) error) error {
	r := backupReader{source: bufio.NewReader(backup)}
	if err := r.readTitle(); err != nil {
		return err
	}
	for {
		writes, err := r.readFrame()
		if err != nil {
			return err
		}
		if len(writes) == 0 {
			return r.readEnd()
		}
		if err := commit(writes); err != nil {
			return err
		}
	}
}

type backupReader struct {
	source *bufio.Reader
	offset int64
	sum    uint32
	frame  bytes.Buffer
}

func (r *backupReader) readTitle() error {
	line, err := r.source.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return r.unreadable(err)
	}
	r.offset = int64(len(line))
	number, titled := strings.CutPrefix(string(line), backupTitle)
	format, err := strconv.Atoi(strings.TrimSuffix(number, "\n"))
	switch {
	case titled && strings.HasSuffix(number, "\r\n"):
		return core.Errorf(CodeDamaged, "the backup's line ends have been converted: copy it as a binary file")
	case !titled || err != nil || format < 1:
		return core.Errorf(CodeFormat, "this is not a backup of Espalier: it begins with %s", core.Quote(string(line)))
	case format > backupFormat:
		return core.Errorf(CodeFormat, "the backup has format %d, and this version of Espalier reads up to format %d: use a later one", format, backupFormat)
	}
	return nil
}

// readFrame lets its buffer grow as bytes arrive, because the length cannot be believed until the sum is checked.
func (r *backupReader) readFrame() ([]core.Write, error) {
	r.frame.Reset()
	_, err := io.CopyN(&r.frame, r.source, 4)
	if err == nil {
		_, err = io.CopyN(&r.frame, r.source, int64(binary.BigEndian.Uint32(r.frame.Bytes()))+4)
	}
	if err != nil {
		return nil, r.unreadable(err)
	}
	frame, sum := r.frame.Bytes()[:r.frame.Len()-4], r.frame.Bytes()[r.frame.Len()-4:]
	r.sum = crc32.Update(r.sum, castagnoli, frame)
	writes, whole := splitRecords(frame[4:])
	if r.sum != binary.BigEndian.Uint32(sum) || !whole {
		return nil, core.Errorf(CodeDamaged, "the backup is damaged between bytes %d and %d", r.offset, r.offset+int64(r.frame.Len()))
	}
	r.offset += int64(r.frame.Len())
	return writes, nil
}

func splitRecords(records []byte) (writes []core.Write, whole bool) {
	for len(records) > 0 {
		var parts [2][]byte
		for i := range parts {
			length, width := binary.Uvarint(records)
			if width <= 0 || length > uint64(len(records)-width) {
				return nil, false
			}
			parts[i], records = records[width:][:length], records[width:][length:]
		}
		writes = append(writes, core.Write{Key: parts[0], Value: parts[1]})
	}
	return writes, true
}

func (r *backupReader) readEnd() error {
	switch _, err := r.source.ReadByte(); {
	case err == nil:
		return core.Errorf(CodeDamaged, "the backup ends at byte %d, and something else follows it", r.offset)
	case !errors.Is(err, io.EOF):
		return r.unreadable(err)
	}
	return nil
}

func (r *backupReader) unreadable(err error) error {
	if errors.Is(err, io.EOF) {
		return core.Errorf(CodeDamaged, "the backup is cut short or damaged after byte %d", r.offset)
	}
	return core.Errorf(core.CodeUnavailable, "the backup cannot be read after byte %d: %w", r.offset, err)
}
