package brokertest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// "user root" keeps it from becoming a user who cannot read the folder. It means nothing unless root starts it.
const mosquittoConfiguration = `per_listener_settings true
user root
max_queued_messages 100000
set_tcp_nodelay true

listener %d 127.0.0.1
password_file passwords
cafile ca.pem
certfile cert.pem
keyfile key.pem
require_certificate true

listener %d 127.0.0.1
allow_anonymous true
%s
`

// Mosquitto runs the installed broker until the test ends, with further lines for the listener at Address.
func Mosquitto(t testing.TB, settings string) *Server {
	t.Helper()
	program, dir := installed(t, "mosquitto", "mosquitto", "/usr/sbin/mosquitto"), t.TempDir()
	passwd := installed(t, "mosquitto", "mosquitto_passwd")
	s, err := newServer(t, dir)
	if err == nil {
		text := fmt.Appendf(nil, mosquittoConfiguration, portOf(s.TLSAddress), portOf(s.Address), settings)
		err = errors.Join(os.WriteFile(filepath.Join(dir, "mosquitto.conf"), text, 0o600),
			exec.CommandContext(t.Context(), passwd, "-c", "-b", filepath.Join(dir, "passwords"), User, Password).Run())
	}
	if err != nil {
		t.Fatal(err)
	}
	s.start = func() (func(), error) {
		return launch(exec.Command(program, "-c", "mosquitto.conf"), dir, s.Address, s.TLSAddress)
	}
	return s.runFor(t)
}
