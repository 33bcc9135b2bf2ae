package jetstore

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/espalier-pubsub/espalier/core"
)

// stream is the log as JetStream holds it. Its subjects are espalier.store.NAME.log.EPOCH.
type stream struct {
	conn     *nats.Conn
	api      jetstream.JetStream
	name     string
	prefix   string
	replicas int
	patience time.Duration
}

const (
	// replyTimeout is short because a request to a server that has just died gets no answer at all, and every
	// request here may be repeated.
	replyTimeout = time.Second
	readBatch    = 2048
	readBytes    = 4 << 20
)

// JetStream's error codes for which the client has no name.
const (
	codeAccountFull     jetstream.ErrorCode = 10002
	codeServerFull      jetstream.ErrorCode = 10023
	codeNotClustered    jetstream.ErrorCode = 10074
	codeSequenceUnknown jetstream.ErrorCode = 10164 // a wrong last sequence, while another message is under way
)

var (
	errOvertaken = errors.New("another node has taken the lease")
	errRefused   = errors.New("JetStream refused it")
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ValidName reports whether a name is up to 64 letters, digits, hyphens and underscores.
func ValidName(name string) bool { return namePattern.MatchString(name) }

func openStream(ctx context.Context, options Options) (*stream, error) {
	if !ValidName(options.Name) {
		return nil, core.Errorf(core.CodeBadValue, "the name %s is not up to 64 letters, digits, hyphens and underscores", core.Quote(options.Name))
	}
	s := &stream{name: "ESPALIER_" + options.Name, prefix: "espalier.store." + options.Name, replicas: options.Replicas, patience: options.Patience}
	var told string
	for {
		err := s.connect(options)
		if err == nil {
			if _, err = s.ensure(ctx); err == nil {
				return s, nil
			}
		}
		if !isFinal(err) && ctx.Err() == nil {
			if err.Error() != told {
				options.Logger.Warn("waiting for NATS JetStream", "error", err)
			}
			told = err.Error()
			if core.Sleep(ctx, core.SystemClock(), 5*pollPause); ctx.Err() == nil {
				continue
			}
		}
		if s.conn != nil {
			s.conn.Close()
		}
		return nil, core.Errorf(core.CodeUnavailable, "cannot use the stream %s of NATS JetStream: %w", s.name, err)
	}
}

// isFinal tells a wrong setting from servers that are not ready yet.
func isFinal(err error) bool {
	_, unreadable := errors.AsType[*fs.PathError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return unreadable || untrusted || errors.Is(err, nats.ErrAuthorization) || core.CodeOf(err) == core.CodeConflict || hasCode(err, codeNotClustered, codeAccountFull)
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

func (s *stream) connect(options Options) (err error) {
	if s.conn != nil {
		return nil
	}
	log := options.Logger
	s.conn, err = nats.Connect(options.URL, append([]nats.Option{
		nats.Name("espalier " + options.Name),
		nats.Timeout(replyTimeout), nats.PingInterval(replyTimeout), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(2 * replyTimeout),
		nats.MaxReconnects(-1), nats.ReconnectWait(2 * pollPause), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // requests are repeated here, and a late heartbeat would mislead
		nats.ReconnectHandler(func(c *nats.Conn) { log.Info("connected to NATS again", "server", c.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports a fault", "error", err) }),
	}, options.NATS...)...)
	if err == nil {
		s.api, err = jetstream.New(s.conn)
	}
	return err
}

func (s *stream) heartbeats() string { return s.prefix + ".lease" }

// room is how much one message may hold, with a margin for its headers.
func (s *stream) room() int { return max(min(int(s.conn.MaxPayload()), 1<<20)-512, 512) }

// lookUp is answered by the stream's leader, so it fails while there is none.
func (s *stream) lookUp(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	return s.api.Stream(ctx, s.name)
}

// ensure makes the stream if there is none, and refuses one that could drop or hide a message.
func (s *stream) ensure(ctx context.Context) (jetstream.StreamState, error) {
	found, err := s.lookUp(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		ctx, cancel := context.WithTimeout(ctx, 3*replyTimeout)
		defer cancel()
		found, err = s.api.CreateStream(ctx, jetstream.StreamConfig{
			Name: s.name, Description: "The store of an Espalier cluster.", Subjects: []string{s.prefix + ".log.*"},
			Storage: jetstream.FileStorage, Replicas: s.replicas, Discard: jetstream.DiscardNew, AllowDirect: true, DenyDelete: true,
		})
	}
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info := found.CachedInfo()
	if need := s.unmetNeed(info.Config); need != "" {
		return jetstream.StreamState{}, core.Errorf(core.CodeConflict, "the stream must have %s", need)
	}
	return info.State, nil
}

func (s *stream) unmetNeed(c jetstream.StreamConfig) string {
	switch {
	case c.Replicas < s.replicas:
		return fmt.Sprintf("%d replicas, and has %d", s.replicas, c.Replicas)
	case !slices.Equal(c.Subjects, []string{s.prefix + ".log.*"}):
		return "the one subject " + s.prefix + ".log.*"
	case c.Storage != jetstream.FileStorage || c.PersistMode == jetstream.AsyncPersistMode:
		return "file storage, in the default persist mode"
	case c.Retention != jetstream.LimitsPolicy || c.MaxAge > 0 || c.MaxMsgsPerSubject > 0 || c.Discard != jetstream.DiscardNew:
		return "limits retention, no limit by age or by subject, and the discard policy new"
	case !c.AllowDirect || c.DenyPurge || c.NoAck:
		return "direct gets, purges and acknowledgements allowed"
	}
	return ""
}

// append stores a message right after another. It returns nil only if the message is there, and errOvertaken or
// errRefused only if it is not. After any other error it may be.
func (s *stream) append(ctx context.Context, epoch string, after uint64, message []byte) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	for inDoubt := false; ; inDoubt = true {
		err := s.publish(ctx, epoch, after, message)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case !inDoubt && (hasCode(err, codeAccountFull, codeServerFull) || errors.Is(err, nats.ErrMaxPayload)):
			return fmt.Errorf("%w: %w", errRefused, err)
		case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeSequenceUnknown):
			// What took the place may be an earlier try whose answer was lost.
			var next stored
			_ = s.read(ctx, after+1, 1, func(m stored) error { next = m; return nil })
			switch {
			case next.sequence == after+1 && bytes.Equal(next.data, message):
				return nil
			case next.sequence == after+1:
				return errOvertaken
			case next.sequence != 0:
				return errors.New("another node has taken the lease and shortened the log")
			}
		}
		if core.Sleep(ctx, core.SystemClock(), pollPause); ctx.Err() != nil {
			return fmt.Errorf("JetStream has confirmed no write for %s: %w", s.patience, err)
		}
	}
}

func (s *stream) publish(ctx context.Context, epoch string, after uint64, message []byte) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	_, err := s.api.Publish(ctx, s.prefix+".log."+epoch, message, jetstream.WithExpectLastSequence(after), jetstream.WithRetryAttempts(0))
	return err
}

type stored struct {
	sequence uint64
	epoch    string
	data     []byte
}

// read visits up to so many messages, from a sequence number or the first after it. It is a batched direct get,
// which any replica answers with what it has of the committed log. A consumer would have to be made anew
// whenever its server died.
func (s *stream) read(ctx context.Context, from uint64, most int, visit func(stored) error) error {
	replies, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = replies.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d}`, from, most, readBytes)
	if err := s.conn.PublishRequest("$JS.API.DIRECT.GET."+s.name, replies.Subject, request); err != nil {
		return err
	}
	for ctx.Err() == nil {
		reply, err := replies.NextMsg(replyTimeout)
		if err != nil {
			return err
		}
		switch status := reply.Header.Get("Status"); status {
		case "":
		case "204", "404": // the end of the batch, or of the log
			return nil
		default:
			return fmt.Errorf("JetStream answered a read with %s %s", status, core.Quote(reply.Header.Get("Description")))
		}
		sequence, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
		if err != nil {
			return fmt.Errorf("JetStream gave a message no sequence number: %w", err)
		}
		epoch := strings.TrimPrefix(reply.Header.Get(jetstream.SubjectHeader), s.prefix+".log.")
		if err := visit(stored{sequence, epoch, reply.Data}); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
