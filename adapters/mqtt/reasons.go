package mqtt

import "fmt"

// The reason codes of MQTT 5 for which a message would be refused again.
const (
	notAuthorized        = 0x87
	topicNameInvalid     = 0x90
	packetTooLarge       = 0x95
	payloadFormatInvalid = 0x99
)

func isFinal(code byte) bool {
	return code == notAuthorized || code == topicNameInvalid || code == packetTooLarge || code == payloadFormatInvalid
}

var reasons = map[byte]string{
	0x81: "malformed packet", 0x82: "protocol error", 0x84: `unsupported protocol version; try version="3.1.1"`,
	0x85: "client identifier not valid", 0x86: "bad user name or password", notAuthorized: "not authorized",
	0x88: "server unavailable", 0x89: "server busy", 0x8A: "banned", 0x8B: "server shutting down", 0x8D: "keep alive timeout",
	0x8E: "another client has taken the session over", 0x8F: "topic filter invalid", topicNameInvalid: "topic name invalid",
	0x93: "receive maximum exceeded", packetTooLarge: "packet too large", 0x96: "message rate too high", 0x97: "quota exceeded",
	0x98: "administrative action", payloadFormatInvalid: "payload format invalid", 0x9C: "use another server", 0x9D: "server moved",
	0x9F: "connection rate exceeded", 0xA2: "wildcard subscriptions not supported",
}

func reasonOf(code byte) string {
	if words, known := reasons[code]; known {
		return fmt.Sprintf("%s (reason code 0x%02X)", words, code)
	}
	return fmt.Sprintf("reason code 0x%02X", code)
}
