package jetstore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/cluster/internal/jetstore"
	"github.com/espalier-pubsub/espalier/services/store"
	"github.com/espalier-pubsub/espalier/services/store/storetest"
)

func conforms(t *testing.T, url string, replicas int) {
	storetest.Run(t, storetest.Engine{Durable: true, Exclusive: true, New: func(t *testing.T) func() (store.Store, error) {
		options := jetstore.Options{URL: url, Name: rand.Text(), Replicas: replicas, Logger: slog.New(slog.DiscardHandler)}
		var last *jetstore.Term
		return func() (store.Store, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			r := connect(t, options)
			if last != nil && last.Context().Err() == nil { // Lead would wait for ever, so stop it once it knows the holder
				go func() { awaitHolder(ctx, r, last.Number()); cancel() }()
			}
			term, err := r.Lead(ctx, nil)
			if err != nil {
				return nil, err
			}
			last = term
			return term, nil
		}
	}})
}

func TestConformsOnOneServer(t *testing.T) { conforms(t, single(t, nil).URL, 1) }

func TestConformsOnThreeServers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a NATS cluster")
	}
	conforms(t, threeServers(t), 3)
}

func TestAHolderThatIsHeardKeepsTheLease(t *testing.T) {
	options := single(t, nil)
	options.Lease = 500 * time.Millisecond
	first := lead(t, connect(t, options))
	ctx, cancel := context.WithTimeout(t.Context(), 3*options.Lease)
	defer cancel()
	_, err := connect(t, options).Lead(ctx, nil)
	ct.Equal(t, core.CodeOf(err), core.CodeInUse)
	ct.Must(t, first.Commit(put("still", "mine")))
}

func TestAFormerHolderIsFenced(t *testing.T) {
	options := single(t, nil)
	deaf := options
	deaf.Lease = time.Hour // so it neither beats nor looks at the log, as if it were paused
	replica := connect(t, deaf)
	former := lead(t, replica)
	var warned atomic.Bool
	former.OnLost(func() { warned.Store(true) })
	ct.Must(t, former.Commit(put("a", "before")))

	successor := lead(t, connect(t, options))
	ct.Says(t, fmt.Sprint(former.Commit(put("a", "stale"))), "another node has taken the lease")
	ct.Equal(t, warned.Load(), true)
	ct.Says(t, fmt.Sprint(former.Scan(nil, nil)), "lost the cluster's lease")
	ct.Must(t, successor.Commit(put("b", "after")))
	ct.Must(t, former.Close())
	ct.Must(t, successor.Commit(nil)) // the former's Close has released nothing
	ct.Must(t, successor.Close())
	holds(t, lead(t, replica), map[string]string{"a": "before", "b": "after"})
}

func TestAnIdleHolderLearnsThatItWasOvertaken(t *testing.T) {
	options := single(t, nil)
	line := newLine(&options)
	former := lead(t, connect(t, options))
	line.down.Store(true)
	options.NATS = nil
	lead(t, connect(t, options))
	line.down.Store(false)
	servetest.Await(t, "the term's end", func() bool { return former.Context().Err() != nil })
	ct.Says(t, former.Status().Fault.Error(), "another node has taken the lease")
}

func TestAHolderThatIsCutOffGivesUp(t *testing.T) {
	options := single(t, nil)
	options.Patience = 300 * time.Millisecond
	line := newLine(&options)
	term := lead(t, connect(t, options))
	line.down.Store(true)
	servetest.Await(t, "the term's end", func() bool { return term.Context().Err() != nil })
	ct.Says(t, term.Status().Fault.Error(), "JetStream has not answered for 300ms")
}

func TestACommitWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	options := single(t, nil)
	line := newLine(&options)
	term := lead(t, connect(t, options))
	line.dropAnswers.Store(1)
	ct.Must(t, term.Commit(put("a", "1")))
	ct.Equal(t, line.dropAnswers.Load(), 0)
	ct.Equal(t, streamOf(t, options).CachedInfo().State.Msgs, 2) // the claim and the commit
	holds(t, term, map[string]string{"a": "1"})
}

func TestACommitCutBetweenItsMessagesLeavesNothing(t *testing.T) {
	options := single(t, func(o *server.Options) { o.MaxPayload = 2048 })
	cut := options
	cut.Patience = 300 * time.Millisecond
	line := newLine(&cut)
	former := lead(t, connect(t, cut))
	line.downAtAnswer.Store(true)
	ct.Says(t, fmt.Sprint(former.Commit(append(put("a", "1"), put("b", strings.Repeat("x", 10_000))...))), "lost the cluster's lease")
	ct.Equal(t, streamOf(t, options).CachedInfo().State.Msgs, 2) // the claim and the first part

	successor := lead(t, connect(t, options))
	ct.Must(t, successor.Commit(put("c", strings.Repeat("y", 5000))))
	ct.Must(t, successor.Close())
	holds(t, lead(t, connect(t, options)), map[string]string{"c": strings.Repeat("y", 5000)})
}

func TestTheLastPartOfACommitMayArriveAfterItsWriterGaveUp(t *testing.T) {
	options := single(t, func(o *server.Options) { o.MaxPayload = 2048 })
	options.Patience = 300 * time.Millisecond
	line := newLine(&options)
	replica := connect(t, options)
	term, value := lead(t, replica), strings.Repeat("x", 2000)
	line.passAnswers.Store(1)
	line.dropAnswers.Store(1)
	ct.Says(t, fmt.Sprint(term.Commit(put("a", value))), "lost the cluster's lease")
	ct.Must(t, term.Close())
	holds(t, lead(t, replica), map[string]string{"a": value})
}

// Replicas that were left behind by a purge, and new ones, must come to the same records as the holder.
func TestReplicasAgreeWhileTheLogIsShortened(t *testing.T) {
	options := single(t, func(o *server.Options) { o.MaxPayload = 4096 })
	options.Slack = 8 << 10
	random, model := mathrand.New(mathrand.NewPCG(3, 4)), map[string]string{}
	replicas := []*jetstore.Replica{connect(t, options), connect(t, options), connect(t, options)}
	log := streamOf(t, options)
	for round := range 9 {
		term := lead(t, replicas[round%3])
		holds(t, term, model)
		for commits := 0; commits < 40 || round%2 == 0 && stateOf(t, log).FirstSeq <= term.Number(); commits++ {
			if commits > 100_000 {
				t.Fatal("the log is never shortened")
			}
			writes := make([]core.Write, 1+random.IntN(4))
			for i := range writes {
				key, value := fmt.Sprint(random.IntN(60)), strings.Repeat(fmt.Sprint(commits), random.IntN(1500))
				writes[i] = core.Write{Key: []byte(key), Value: []byte(value), Delete: random.IntN(3) == 0}
				if model[key] = value; writes[i].Delete {
					delete(model, key)
				}
			}
			ct.Must(t, term.Commit(writes))
		}
		ct.Must(t, term.Close())
	}
	term := lead(t, connect(t, options))
	holds(t, term, model)
	servetest.Await(t, "a short log", func() bool { return int64(stateOf(t, log).Bytes) < 3*term.Status().Bytes+options.Slack })
}

func TestAPurgedLogIsNotTakenForTheWhole(t *testing.T) {
	for keep, want := range map[uint64]string{0: "has been purged", 2: "lacks the messages 1 to 2"} {
		options := single(t, nil)
		term := lead(t, connect(t, options))
		ct.Must(t, term.Commit(put("a", "1")))
		ct.Must(t, term.Commit(put("b", "2")))
		ct.Must(t, term.Close())
		ct.Must(t, streamOf(t, options).Purge(t.Context(), jetstream.WithPurgeKeep(keep)))
		neverLeads(t, options, want)
	}
}

func TestAForeignMessageIsNamed(t *testing.T) {
	options := single(t, nil)
	connect(t, options)
	_, err := apiOf(t, options).Publish(t.Context(), "espalier.store.test.log.x", []byte("something else entirely"))
	ct.Must(t, err)
	neverLeads(t, options, "message 1 of the stream ESPALIER_test is not in format 1")
}

func TestADeletedStreamStartsANewEpoch(t *testing.T) {
	options := single(t, nil)
	replica := connect(t, options)
	before := lead(t, replica)
	ct.Must(t, before.Commit(put("a", "1")))
	ct.Must(t, before.Close())
	ct.Must(t, apiOf(t, options).DeleteStream(t.Context(), "ESPALIER_test"))
	after := lead(t, replica)
	holds(t, after, nil)
	ct.Equal(t, after.Status().Epoch == before.Status().Epoch, false)
}

func TestAFullJetStreamRefusesCommitsAndKeepsTheTerm(t *testing.T) {
	term := lead(t, connect(t, single(t, func(o *server.Options) { o.JetStreamMaxStore = 64 << 10 })))
	model := map[string]string{}
	for i := range 100 {
		key, value := fmt.Sprint(i), strings.Repeat("x", 8<<10)
		if err := term.Commit(put(key, value)); err != nil {
			ct.Says(t, err.Error(), "JetStream refused it")
			holds(t, term, model)
			return
		}
		model[key] = value
	}
	t.Fatal("no commit was refused")
}

func TestWrongSettingsAreRefusedAtOnce(t *testing.T) {
	refused := func(options jetstore.Options, want string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		_, err := jetstore.Connect(ctx, options)
		ct.Says(t, fmt.Sprint(err), want)
		ct.Must(t, ctx.Err())
	}
	options := single(t, nil)
	three, dotted := options, options
	three.Replicas, dotted.Name = 3, "a.b"
	refused(three, "replicas > 1 not supported in non-clustered mode")
	refused(dotted, `the name "a.b"`)
	connect(t, options)
	refused(three, "must have 3 replicas, and has 1")
	config := streamOf(t, options).CachedInfo().Config
	config.MaxAge = time.Hour
	_, err := apiOf(t, options).UpdateStream(t.Context(), config)
	ct.Must(t, err)
	refused(options, "no limit by age")
	refused(single(t, func(o *server.Options) { o.Authorization = "token" }), "Authorization Violation")
}
