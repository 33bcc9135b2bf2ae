package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

// mosquittoConfiguration lifts the limit at which Mosquitto would drop what waits within the round's window.
const mosquittoConfiguration = "listener %d 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"

// startMosquitto starts the installed program. If there is none, the error is exec.ErrNotFound.
func startMosquitto(ctx context.Context, lab *lab) (address string, err error) {
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		if program, _ = exec.LookPath("/usr/sbin/mosquitto"); program == "" {
			return "", err
		}
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0") // it cannot choose a port itself
	if err != nil {
		return "", err
	}
	_ = free.Close()
	file := filepath.Join(lab.dir, "mosquitto.conf")
	if err := os.WriteFile(file, fmt.Appendf(nil, mosquittoConfiguration, free.Addr().(*net.TCPAddr).Port), 0o600); err != nil {
		return "", err
	}
	_, err = lab.start(ctx, server{name: "mosquitto", command: program, args: []string{"-c", file}, serving: regexp.MustCompile(`version (\S+) running`)})
	return free.Addr().String(), err
}

// mqttBroker is an MQTT server at an address, used at QoS 0. It selects by topic.
type mqttBroker string

const quoteTopic = "quotes/ACME"

func (address mqttBroker) connect(ctx context.Context, config paho.ClientConfig) (client *paho.Client, stop func(), err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(address))
	if err != nil {
		return nil, nil, err
	}
	config.Conn = packets.NewThreadSafeConn(newBatchingConn(conn))
	client, stop = paho.NewClient(config), func() { _ = config.Conn.Close() }
	if _, err := client.Connect(ctx, &paho.Connect{CleanStart: true}); err != nil {
		stop()
		return nil, nil, err
	}
	return client, stop, nil
}

func (address mqttBroker) subscribe(ctx context.Context, receive func([]byte), _ func(error)) (func(), error) {
	client, stop, err := address.connect(ctx, paho.ClientConfig{OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(r paho.PublishReceived) (bool, error) {
			receive(r.Packet.Payload)
			return true, nil
		},
	}})
	if err != nil {
		return nil, err
	}
	if _, err := client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: quoteTopic}}}); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (address mqttBroker) publisher(ctx context.Context) (func([]byte) error, func(), error) {
	client, stop, err := address.connect(ctx, paho.ClientConfig{})
	return func(payload []byte) error {
		_, err := client.Publish(ctx, &paho.Publish{Topic: quoteTopic, Payload: payload})
		return err
	}, stop, err
}

// batchingConn gives Paho the buffers that the other clients have: without them it makes several system calls for
// each message.
type batchingConn struct {
	net.Conn
	in       *bufio.Reader
	mu       sync.Mutex
	out      *bufio.Writer
	flushing bool
}

func newBatchingConn(conn net.Conn) *batchingConn {
	return &batchingConn{Conn: conn, in: bufio.NewReaderSize(conn, clientBuffer), out: bufio.NewWriterSize(conn, clientBuffer)}
}

func (c *batchingConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.flushing {
		c.flushing = true
		go c.flush()
	}
	return c.out.Write(p)
}

func (c *batchingConn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushing = false
	_ = c.out.Flush() // the next Write returns its error
}
