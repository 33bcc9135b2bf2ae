package console

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/services/console/panel"
)

// eventLog keeps the latest lines of the broker's log. Warnings and errors have room of their own, so that
// chatter cannot push them out.
type eventLog struct {
	limit int

	mu               sync.Mutex
	added            int
	routine, serious []logLine
}

type logLine struct {
	serial           int
	at               time.Time
	level            slog.Level
	message, details string
}

func newEventLog(limit int) *eventLog { return &eventLog{limit: limit} }

func (l *eventLog) add(record slog.Record) {
	var details []string
	record.Attrs(func(attr slog.Attr) bool {
		value := shorten(attr.Value.Resolve().String())
		if strings.ContainsAny(value, " \"=\n") {
			value = strconv.Quote(value)
		}
		if value != "" {
			details = append(details, attr.Key+"="+value)
		}
		return true
	})
	line := logLine{at: record.Time, level: record.Level, message: shorten(record.Message), details: shorten(strings.Join(details, " "))}

	l.mu.Lock()
	defer l.mu.Unlock()
	lines := &l.routine
	if record.Level >= slog.LevelWarn {
		lines = &l.serious
	}
	l.added++
	line.serial = l.added
	*lines = append((*lines)[max(0, len(*lines)+1-l.limit):], line)
}

func (l *eventLog) table() panel.Table {
	l.mu.Lock()
	lines, added := slices.Concat(l.routine, l.serious), l.added
	l.mu.Unlock()
	slices.SortFunc(lines, func(a, b logLine) int { return cmp.Compare(b.serial, a.serial) })
	t := panel.Table{Title: "Event log", Columns: []string{"Time", "Level", "Message", "Details"}, Empty: "Nothing has been logged."}
	for _, line := range lines {
		t.Rows = append(t.Rows, []panel.Cell{line.at, levelBadge(line.level), line.message, panel.Code(line.details)})
	}
	if lost := added - len(lines); lost > 0 {
		t.Note = fmt.Sprintf(`%d older lines are no longer kept (<service use="console" log>).`, lost)
	}
	return t
}

func levelBadge(level slog.Level) panel.Badge {
	switch {
	case level >= slog.LevelError:
		return panel.Badge{Text: "error", Tone: panel.Bad}
	case level >= slog.LevelWarn:
		return panel.Badge{Text: "warning", Tone: panel.Warning}
	case level >= slog.LevelInfo:
		return panel.Badge{Text: "info"}
	}
	return panel.Badge{Text: "debug"}
}
