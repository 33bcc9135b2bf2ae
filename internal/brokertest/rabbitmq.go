package brokertest

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// RabbitMQMessageSize is the largest message that the server takes.
const RabbitMQMessageSize = 1 << 20

const rabbitConfiguration = `listeners.tcp.1 = %s
listeners.ssl.1 = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
distribution.listener.interface = 127.0.0.1
max_message_size = %d
load_definitions = %s
`

// Beside guest, who may do anything, User may use only the routing keys that begin with "open".
const rabbitDefinitions = `{
"vhosts": [{"name": "/"}],
"users": [{"name": "guest", "password_hash": %[1]q, "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ""},
  {"name": %[2]q, "password_hash": %[3]q, "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ""}],
"permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
  {"user": %[2]q, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
"topic_permissions": [{"user": %[2]q, "vhost": "/", "exchange": "amq.topic", "write": "^open", "read": "^open"}]
}`

func rabbitHash(password string) string {
	const salt = "salt"
	sum := sha256.Sum256([]byte(salt + password))
	return base64.StdEncoding.EncodeToString(append([]byte(salt), sum[:]...))
}

// RabbitMQ runs the installed broker, with a port mapper of its own, until the test ends. It takes seconds to
// start, so a package should share one, and it is skipped under -short.
func RabbitMQ(t testing.TB) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("RabbitMQ is slow to start")
	}
	// Debian's command on the path is a wrapper that becomes the system's user.
	program := installed(t, "rabbitmq-server", "/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server")
	mapper, dir := installed(t, "rabbitmq-server", "epmd"), t.TempDir()
	s, err := newServer(t, dir)
	if err != nil {
		t.Fatal(err)
	}
	mapperAddress := servetest.ReservedAddress(t)
	mapperPort, nodePort := strconv.Itoa(portOf(mapperAddress)), strconv.Itoa(portOf(servetest.ReservedAddress(t)))
	in := func(name string) string { return filepath.Join(dir, name) }
	write := func(name, format string, args ...any) error {
		return os.WriteFile(in(name), fmt.Appendf(nil, format, args...), 0o600)
	}
	if err := errors.Join(write("plugins", "[]."), write("env.conf", ""),
		write("rabbitmq.conf", rabbitConfiguration, s.Address, s.TLSAddress, s.CA, s.Cert, s.Key, RabbitMQMessageSize, in("definitions.json")),
		write("definitions.json", rabbitDefinitions, rabbitHash("guest"), User, rabbitHash(Password))); err != nil {
		t.Fatal(err)
	}
	// Erlang would otherwise start a port mapper that listens everywhere and never ends.
	killMapper, err := launch(exec.Command(mapper, "-address", "127.0.0.1", "-port", mapperPort), dir, mapperAddress)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(killMapper)
	s.start = func() (func(), error) {
		command := exec.Command(program)
		command.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
			"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the server, and so keeps its process id
			"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort, "RABBITMQ_DIST_PORT=" + nodePort,
			"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 2 +sbwt none +sbwtdcpu none +sbwtdio none",
			"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"), "RABBITMQ_CONF_ENV_FILE=" + in("env.conf"),
			"RABBITMQ_ADVANCED_CONFIG_FILE=" + in("advanced.config"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"),
			"RABBITMQ_MNESIA_BASE=" + in("data"), "RABBITMQ_LOG_BASE=" + in("log"), "RABBITMQ_LOGS=-",
		}
		return launch(command, dir, s.Address, s.TLSAddress)
	}
	return s.runFor(t)
}
