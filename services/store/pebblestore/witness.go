package pebblestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// Each commit writes a mark with its number and deletes the mark before it, and the first writes a mark 0
// that stays. So a whole store has two marks, one that has lost its first commits lacks mark 0, and one that
// has lost some in the middle has more. A loss at the end shows in two ways. The file COMMITS gets the mark
// of each commit once that is safe; it is not synced, so it is exact unless the power was cut. And a mark
// anywhere in a log proves that the commit before it was safe, even past the damage at which Pebble stops.

// The first byte of each of Pebble's keys says what it is.
const (
	markSpace = "c"
	dataSpace = "d"
)

const markTail = 8 + 4 // the number and a checksum

func (id identity) mark(serial uint64) []byte {
	mark := binary.BigEndian.AppendUint64([]byte(markSpace+id.salt), serial)
	return binary.BigEndian.AppendUint32(mark, crc32.ChecksumIEEE(mark))
}

func serialOf(mark []byte) uint64 { return binary.BigEndian.Uint64(mark[len(mark)-markTail:]) }

// latestIn returns the highest number among the intact marks in some bytes.
func (id identity) latestIn(data []byte) (latest uint64) {
	for prefix := []byte(markSpace + id.salt); ; {
		var found bool
		if _, data, found = bytes.Cut(data, prefix); !found || len(data) < markTail {
			return latest
		}
		if serial := binary.BigEndian.Uint64(data); bytes.HasSuffix(id.mark(serial), data[:markTail]) {
			latest = max(latest, serial)
		}
	}
}

func marksOf(db *pebble.DB) (serials []uint64, err error) {
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte(markSpace), UpperBound: []byte(dataSpace)})
	if err != nil {
		return nil, err
	}
	for ok := iter.First(); ok; ok = iter.Next() {
		serials = append(serials, serialOf(iter.Key()))
	}
	return serials, iter.Close()
}

// verify checks that the folder holds every commit that was acknowledged, and returns the number of its
// last. It changes nothing, whereas opening the store for writing would destroy the evidence.
func (d *disk) verify() (serial uint64, err error) {
	var marks []uint64
	looked, err := d.openPebble(func(o *pebble.Options) { o.ReadOnly = true })
	if err == nil {
		marks, err = marksOf(looked.db)
		looked.close()
	}
	if err != nil && !errors.Is(err, pebble.ErrDBDoesNotExist) {
		return 0, d.explainOpening(err)
	}
	if len(marks) > 0 {
		if serial = marks[len(marks)-1]; len(marks) != 2 || marks[0] != 0 {
			return 0, d.damaged(d.newest("MANIFEST-", "")+" or a log", fmt.Sprintf("commits before number %d are missing", serial))
		}
	}
	acknowledged, err := d.lastAcknowledged()
	if err == nil && acknowledged > serial {
		err = d.damaged(d.newest("", ".log")+" or "+d.newest("MANIFEST-", ""),
			fmt.Sprintf("%d commits were acknowledged, and only %d can be read", acknowledged, serial))
	}
	return serial, err
}

// longestLog is more than any log holds: a memtable, and the largest batch that Pebble takes.
const longestLog = 8 << 30

func (d *disk) lastAcknowledged() (uint64, error) {
	witness, err := d.read(witnessFile, 64)
	if err != nil && !isAbsent(err) {
		return 0, err
	}
	last := max(d.serial, d.latestIn(witness))
	logs := d.named("", ".log")
	for _, name := range logs[max(len(logs)-1, 0):] { // Pebble itself refuses damage in the others
		log, err := d.read(name, longestLog)
		if err != nil {
			return 0, err
		}
		last = max(last, max(d.latestIn(log), 1)-1)
	}
	return last, nil
}

// named lists some of Pebble's numbered files, oldest first.
func (f folder) named(prefix, suffix string) []string {
	names, _ := f.fs.List(f.path) // Pebble has just listed it, and has reported any error
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix) })
	slices.Sort(names)
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names
}

func (f folder) newest(prefix, suffix string) string {
	if names := f.named(prefix, suffix); len(names) > 0 {
		return f.file(names[len(names)-1])
	}
	return f.file(prefix + "*" + suffix)
}

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) }
