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
	dir     string
	servers []*exec.Cmd
}

func newLab() (*lab, error) {
	dir, err := os.MkdirTemp("", "espalier-bench-")
	return &lab{dir: dir}, err
}

// server says how to build a program and start it on a free port of loopback.
type server struct {
	name            string
	module, command string // the folder of the module to build in, and the main package
	args            []string
	serving         *regexp.Regexp // finds its address in its standard error
}

// start returns the address once the server listens.
func (l *lab) start(ctx context.Context, s server) (address string, err error) {
	program := filepath.Join(l.dir, s.name)
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", s.module, "-o", program, s.command).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", s.name, err, out)
	}
	process := exec.CommandContext(ctx, program, s.args...)
	process.Dir = l.dir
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

func (l *lab) stopServers() {
	for _, process := range l.servers {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	l.servers = nil
}

func (l *lab) close() {
	l.stopServers()
	_ = os.RemoveAll(l.dir)
}
