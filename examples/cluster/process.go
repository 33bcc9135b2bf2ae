package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// process is a node or a NATS server.
type process struct {
	name, url string
	args      []string

	command  *exec.Cmd
	lifeline io.Closer // closing it asks the process to stop
	ended    chan struct{}
}

func (p *process) ensureRunning() error {
	if p.command != nil {
		select {
		case <-p.ended:
		default:
			return nil
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command, ended := exec.Command(self, p.args...), make(chan struct{})
	lifeline, err := command.StdinPipe()
	if err != nil {
		return err
	}
	messages, err := command.StderrPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.lifeline, p.ended = command, lifeline, ended
	fmt.Printf("%s is process %d at %s\n", p.name, command.Process.Pid, p.url)
	go func() {
		for lines := bufio.NewScanner(messages); lines.Scan(); {
			fmt.Printf("%s | %s\n", p.name, lines.Text())
		}
		_, _ = io.Copy(io.Discard, messages) // after a line that was too long
		_ = command.Wait()
		close(ended)
		fmt.Printf("%s has ended: %s\n", p.name, command.ProcessState)
	}()
	return nil
}

func stopAll(processes []*process) {
	for _, p := range processes {
		if p.command != nil {
			_ = p.lifeline.Close()
			defer func() {
				defer time.AfterFunc(10*time.Second, func() { _ = p.command.Process.Kill() }).Stop()
				<-p.ended
			}()
		}
	}
}
