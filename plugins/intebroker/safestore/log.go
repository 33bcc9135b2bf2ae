// Package safestore is InteBroker's log of every message: files of JSON Lines that rotate by size. The service
// [Service] keeps one beside the broker, and a remote auditor keeps a [Log] of its own.
package safestore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

// AppendRecord appends the line of an event: its JSON form with @received and, if the publisher was
// authenticated, @principal. They come last, so that they win over attributes that only have their names.
func AppendRecord(dst []byte, e *core.Event, received time.Time) []byte {
	dst = parser.JSON.Append(dst, e)
	if dst = dst[:len(dst)-1]; dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	if who := e.Origin().Principal.Name; who != "" {
		dst = append(parser.AppendStringJSON(append(dst, `"@principal":`...), who), ',')
	}
	return append(received.UTC().AppendFormat(append(dst, `"@received":"`...), time.RFC3339Nano), "\"}\n"...)
}

// AppendGap appends the line that stands where an auditor has lost events.
func AppendGap(dst []byte, notice core.Notification, received time.Time) []byte {
	gap := &core.Event{Fields: []core.Field{{Name: "@gap", Value: core.IntValue(notice.Gap)}, {Name: "@reason", Value: core.StringValue(notice.Reason)}}}
	return AppendRecord(dst, gap, received)
}

// Options say where a [Log] is and how much it holds.
type Options struct {
	Dir    string
	Rotate int64        // a new file is begun before a line that would take the present one past this size
	Keep   int64        // the oldest files are deleted while all together are larger; zero keeps them all
	Logger *slog.Logger // is told of deletions; nobody is, if nil
}

// Check reports what is wrong with the sizes.
func (o Options) Check() error {
	switch {
	case o.Rotate <= 0:
		return core.Errorf(core.CodeBadValue, "rotate must be above zero")
	case o.Keep != 0 && o.Keep/2 < o.Rotate:
		return core.Errorf(core.CodeBadValue, "keep must be 0 or at least twice rotate (%s), or a full file would be deleted at once", core.FormatSize(int(o.Rotate)))
	}
	return nil
}

// Log writes the files safestore-000001.jsonl, safestore-000002.jsonl and so on. It never adds to a file that
// it did not make, whose last line a crash may have cut. One goroutine at a time may use it.
type Log struct {
	options Options
	file    *os.File // nil between two files
	size    int64
}

const filePrefix, fileSuffix = "safestore-", ".jsonl"

// Open makes the directory if need be, and checks that files can be made in it.
func Open(options Options) (*Log, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(options.Dir, ".probe-")
	if err != nil {
		return nil, err
	}
	return &Log{options: options}, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Write adds whole lines, and returns once they are on the disk. After an error the log holds some of them or
// none, and can be written again.
func (l *Log) Write(lines []byte) error {
	for len(lines) > 0 {
		fitting := l.fitting(lines)
		if len(fitting) == 0 {
			if err := l.Close(); err != nil {
				return err
			}
			continue
		}
		if err := l.add(fitting); err != nil {
			return err
		}
		lines = lines[len(fitting):]
	}
	return nil
}

// fitting returns the first lines, as many as the present file has room for. An empty one takes any line.
func (l *Log) fitting(lines []byte) []byte {
	room := max(l.options.Rotate-l.size, 0)
	if int64(len(lines)) <= room {
		return lines
	}
	end := bytes.LastIndexByte(lines[:room], '\n') + 1
	if end == 0 && l.size == 0 {
		end = cmp.Or(bytes.IndexByte(lines, '\n')+1, len(lines))
	}
	return lines[:end]
}

func (l *Log) add(lines []byte) error {
	if l.file == nil {
		if err := l.begin(); err != nil {
			return err
		}
	}
	_, err := l.file.WriteAt(lines, l.size)
	if err == nil {
		err = l.file.Sync()
	}
	if err == nil {
		l.size += int64(len(lines))
		return nil
	}
	// What a failed sync left in the file cannot be trusted, so the next write goes to another.
	name, empty := l.file.Name(), l.size == 0
	if err = errors.Join(err, l.file.Truncate(l.size), l.Close()); empty {
		err = errors.Join(err, os.Remove(name))
	}
	return err
}

func (l *Log) begin() error {
	older, err := l.files()
	if err != nil {
		return err
	}
	number := uint64(1)
	if len(older) > 0 {
		number = older[len(older)-1].number + 1
	}
	for ; ; number++ { // the log that this one replaces may be making a file too
		name := filepath.Join(l.options.Dir, fmt.Sprintf("%s%06d%s", filePrefix, number, fileSuffix))
		if l.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return err
	}
	l.prune(older)
	if err := syncDir(l.options.Dir); err != nil {
		return errors.Join(err, l.Close())
	}
	return nil
}

type logFile struct {
	name   string
	number uint64
	size   int64
}

// files returns the log's own, oldest first.
func (l *Log) files() (files []logFile, err error) {
	entries, err := os.ReadDir(l.options.Dir)
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), filePrefix)
		digits, hasSuffix := strings.CutSuffix(rest, fileSuffix)
		number, notNumber := strconv.ParseUint(digits, 10, 63)
		if !hasPrefix || !hasSuffix || notNumber != nil {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, logFile{entry.Name(), number, info.Size()})
		}
	}
	slices.SortFunc(files, func(a, b logFile) int { return cmp.Compare(a.number, b.number) })
	return files, err
}

// prune leaves room for the file that has just been begun.
func (l *Log) prune(older []logFile) {
	total := l.options.Rotate
	for _, f := range older {
		total += f.size
	}
	for ; l.options.Keep > 0 && total > l.options.Keep && len(older) > 0; older = older[1:] {
		if err := os.Remove(filepath.Join(l.options.Dir, older[0].name)); err != nil {
			l.options.Logger.Warn("cannot delete the safestore's oldest file", "error", err)
			return
		}
		l.options.Logger.Info("deleted the safestore's oldest file, to keep to its limit", "file", older[0].name)
		total -= older[0].size
	}
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot, and need not
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close ends the present file. A further Write begins another.
func (l *Log) Close() error {
	file := l.file
	if l.file, l.size = nil, 0; file == nil {
		return nil
	}
	return file.Close()
}
