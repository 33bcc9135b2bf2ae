package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// lab builds and runs the servers, in a folder of its own.
type lab struct {
	settings
	dir     string
	built   map[string]bool
	servers []*exec.Cmd
}

// newLab prefers a folder on a disk, as some systems keep their temporary one in memory.
func newLab(s settings) (*lab, error) {
	parent := os.TempDir()
	if inMemory(parent) && !inMemory("/var/tmp") {
		parent = "/var/tmp"
	}
	dir, err := os.MkdirTemp(parent, "espalier-bench-")
	return &lab{settings: s, dir: dir, built: map[string]bool{}}, err
}

// server says how to build a program and start it on a free port of loopback.
type server struct {
	name            string
	module, command string // the folder of the module to build in and the main package; or none and an installed program
	args, env       []string
	serving         *regexp.Regexp // finds its address in its standard error
}

func (l *lab) program(ctx context.Context, s server) (path string, err error) {
	if s.module == "" {
		return s.command, nil
	}
	if path = filepath.Join(l.dir, s.name); !l.built[path] {
		if out, err := exec.CommandContext(ctx, "go", "build", "-C", s.module, "-o", path, s.command).CombinedOutput(); err != nil {
			return "", fmt.Errorf("cannot build %s: %w\n%s", s.name, err, out)
		}
		l.built[path] = true
	}
	return path, nil
}

// start returns the address once the server listens.
func (l *lab) start(ctx context.Context, s server) (address string, err error) {
	program, err := l.program(ctx, s)
	if err != nil {
		return "", err
	}
	process := exec.CommandContext(ctx, program, s.args...)
	process.Dir, process.Env = l.dir, append(os.Environ(), s.env...)
	log, err := process.StderrPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return "", err
	}
	l.servers = append(l.servers, process)
	defer time.AfterFunc(time.Minute, func() { _ = process.Process.Kill() }).Stop()
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := s.serving.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return found[1], nil
		}
		said.WriteString("\n" + lines.Text())
	}
	return "", fmt.Errorf("%s did not come to serve:%s", s.name, said.String())
}

func (l *lab) startBoth(ctx context.Context, first, second server) (firstAddress, secondAddress string, err error) {
	if firstAddress, err = l.start(ctx, first); err == nil {
		secondAddress, err = l.start(ctx, second)
	}
	return firstAddress, secondAddress, err
}

func (l *lab) latestPid() int { return l.servers[len(l.servers)-1].Process.Pid }

// dataDir is where espalierServer keeps its store.
func (l *lab) dataDir() string { return filepath.Join(l.dir, "espalier-data") }

// stopServers also removes Espalier's data, so that no workload inherits another's.
func (l *lab) stopServers() {
	for _, process := range l.servers {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	l.servers = nil
	_ = os.RemoveAll(l.dataDir())
}

func (l *lab) close() {
	l.stopServers()
	_ = os.RemoveAll(l.dir)
}
