package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && (fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC)
}

// processorTime returns how long all the threads of a process have run.
func processorTime(pid int) (time.Duration, error) {
	const exactProcessClock = 2 // as clock_getcpuclockid makes it
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|exactProcessClock), &spent)
	return time.Duration(spent.Nano()), err
}

// stolenTime returns how long the processors have waited for the host of this virtual machine, if it is one.
func stolenTime() time.Duration {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/stat")
	var other, steal time.Duration
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &other, &other, &other, &other, &other, &other, &other, &steal)
	return steal * tick
}

// newMetronome returns a wait that ends at each multiple of a period from now. Go's own timers are up to a
// millisecond late in an idle process, which would hide the latencies that are being compared.
func newMetronome(period time.Duration) (wait func() error, stop func(), err error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	timer, every := os.NewFile(uintptr(fd), "metronome"), unix.NsecToTimespec(int64(period))
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: every, Value: every}, nil); err != nil {
		_ = timer.Close()
		return nil, nil, err
	}
	var beats [8]byte
	return func() error {
		_, err := timer.Read(beats[:])
		return err
	}, func() { _ = timer.Close() }, nil
}
