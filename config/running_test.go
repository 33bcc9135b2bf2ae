package config_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
)

func checkSubscription(t *testing.T, r *ct.Rig, document string) error {
	t.Helper()
	source, err := parser.Subscription("", []byte(document), core.Limits{})
	ct.Must(t, err)
	return r.Broker().CheckSubscription(source)
}

func TestPlugInsAndPacksComeAndGo(t *testing.T) {
	const pair = `<then><filter/><filter/></then>`
	for _, selection := range []string{`<subscription><plugin use="then"/></subscription>`, `<pack use="durable"/>`} {
		r := ct.Start(t, "", components...)
		ct.Refused(t, checkSubscription(t, r, pair), core.CodeUnknownTag, "does not select")
		ct.Must(t, r.Change(selection))
		s := r.Subscribe(pair)
		r.Publish(`{"@id":"a"}`)
		ct.Refused(t, r.Change(""), core.CodeInUse, `the operator "then" is in use by the subscriptions `+s.ID())
		r.Publish(`{"@id":"b"}`)
		ct.Equal(t, ct.IDs(t, s), "a b")
		s.Close()
		ct.Must(t, r.Change(""))
		ct.Refused(t, checkSubscription(t, r, pair), core.CodeUnknownTag, "does not select")
	}
}

func TestAReplacedOperatorServesOnlyNewSubscriptions(t *testing.T) {
	const mine = `<define tag="mine"><filter><ANY name="%s"/></filter></define>`
	r := ct.Start(t, fmt.Sprintf(mine, "old"), components...)
	earlier := r.Subscribe(`<mine/>`)
	ct.Must(t, r.Change(fmt.Sprintf(mine, "new")))
	later := r.Subscribe(`<mine/>`)
	r.Publish(`{"@id":"a","old":1} {"@id":"b","new":1}`)
	ct.Equal(t, ct.IDs(t, earlier), "a")
	ct.Equal(t, ct.IDs(t, later), "b")
}

func TestFiltersAndLimitsChangeUnderASubscriber(t *testing.T) {
	r := ct.Start(t, "", components...)
	all := r.Subscribe(`<filter/>`)
	for _, step := range [][2]string{
		{inputs(`<filter use="set" name="n" value="added"/>`), "added"},
		{inputs(`<filter use="set" name="n" value="replaced"/>`), "replaced"},
		{`<outputFilters><filter use="remove" name="n"/></outputFilters>`, core.Value{}.String()},
		{"", "sent"},
	} {
		ct.Must(t, r.Change(step[0]))
		r.Publish(`{"n":"sent"}`)
		ct.Equal(t, ct.Received(t, all)[0].Get("n").String(), step[1])
	}
	ct.Must(t, r.Change(`<limits attributes="1"/>`))
	_, err := r.Try(`{"a":1,"b":2}`)
	ct.Refused(t, err, core.CodeTooLarge, "<limits attributes>")
}

// journal notes the starts and stops of a service.
type journal []string

func (j *journal) service() core.Service {
	return core.Service{Name: "noted", Params: core.Params{core.String("name")}, Rules: core.Rules{Multiple: true}, New: func(s *core.Setup) (any, error) {
		note := func(what string) func(context.Context) error {
			return func(context.Context) error { *j = append(*j, what+s.String("name")); return nil }
		}
		s.OnStart(note("+"))
		s.OnStop(note("-"))
		return nil, nil
	}}
}

func (j *journal) take() string {
	defer func() { *j = nil }()
	return strings.Join(*j, " ")
}

func noted(names ...string) (entries string) {
	for _, name := range names {
		entries += `<service use="noted" name="` + name + `"/>`
	}
	return services(entries)
}

func TestNewServicesStartBeforeOldOnesStopAndTheRestCarryOn(t *testing.T) {
	var j journal
	r := ct.Start(t, noted("a", "b"), j.service())
	ct.Equal(t, j.take(), "+a +b")
	ct.Must(t, r.Change(noted("c", "a")))
	ct.Equal(t, j.take(), "+c -b")
	ct.Must(t, r.Change(""))
	ct.Equal(t, j.take(), "-a -c")
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	const listen = `<listen address="here"/>`
	var j journal
	r := ct.Start(t, listen+`<pack use="durable"/>`+noted("a"), with(j.service())...)
	pairs, before := r.Subscribe(`<then mode="single"><filter/><filter/></then>`), string(r.Configuration())
	j.take()
	harmless := noted("b") + inputs(`<filter use="set" name="@id" value="changed"/>`)
	for i, c := range []struct {
		fault
		journal string
	}{
		{fault{listen + `<pack use="durable"/><open>`, core.CodeSyntax, "</open>"}, ""},
		{fault{listen + `<pack use="durable"/><nonsense/>`, core.CodeUnknownTag, "<nonsense>"}, ""},
		{fault{listen + `<pack use="durable"/>` + services(mailbox), core.CodeMissingNeed, `"store"`}, ""},
		{fault{`<listen address="there"/><pack use="durable"/>`, core.CodeConflict, `the service "listen" cannot be added, changed or removed without a restart`}, ""},
		{fault{`<pack use="durable"/>`, core.CodeConflict, `the service "listen" cannot`}, ""},
		{fault{listen + `<pack use="durable"/>` + services(`<service use="broken"/>`), core.CodeUnavailable, `"broken" did not start: no disk`}, "+b -b"},
		{fault{listen, core.CodeInUse, pairs.ID()}, "+b -b"},
	} {
		r.Publish(`{}`)
		ct.Refused(t, r.Change(harmless+c.line), c.code, "test.xml:", c.says)
		r.Publish(fmt.Sprintf(`{"@id":"%d"}`, i))
		ct.Equal(t, ct.Received(t, pairs)[1].ID, fmt.Sprint(i))
		ct.Equal(t, j.take(), c.journal)
		ct.Equal(t, string(r.Configuration()), before)
		ct.Equal(t, r.Broker().Generation(), 1)
	}
}

func TestAStandingSubscriptionKeepsItsRunsUntilItIsChanged(t *testing.T) {
	const standing = `<pack use="durable"/><subscribe name="alarm"><then mode="single" within="%s"><filter/><filter/></then></subscribe>`
	r := ct.Start(t, fmt.Sprintf(standing, "1h"), components...)
	r.Publish(`{"@id":"a"}`)
	ct.Must(t, r.Change("\n\n"+services(store)+fmt.Sprintf(standing, "1h")))
	r.Publish(`{"@id":"b"} {"@id":"c"}`)
	ct.Must(t, r.Change(fmt.Sprintf(standing, "2h")))
	r.Publish(`{"@id":"d"} {"@id":"e"}`)
	ct.Says(t, r.Log.String(), `subscription=alarm events="[a b]"`, `subscription=alarm events="[d e]"`)
	ct.Must(t, r.Change(""))
	ct.Equal(t, len(r.Broker().Subscriptions()), 0)
}

func run(t *testing.T, name, body string, options config.Options, more ...core.Component) *config.Running {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	running, err := config.Start(t.Context(), name, ct.Document(body), ct.Registry(t, with(more...)...), options)
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, running.Broker().Close(context.Background())) })
	return running
}

func TestAnOverrideOutlastsEveryChangeAndIsAddedOnce(t *testing.T) {
	r := run(t, ct.File, "", config.Options{Override: func(architecture *core.Element) {
		architecture.Add(core.NewElement("listen", "address", "tcp://me:hush@here"))
	}})
	ct.Must(t, r.Reload(t.Context(), ct.File, ct.Document(`<pack use="durable"/>`)))
	ct.Must(t, r.Reconfigure(t.Context(), r.Configuration()))
	ct.Must(t, r.Amend(t.Context(), nil, []*core.Element{core.NewElement("limits")}))
	ct.Equal(t, strings.Count(string(r.Configuration()), "<listen "), 1)
}

func TestAFaultyOverrideBlamesTheCommandLine(t *testing.T) {
	_, err := config.Start(t.Context(), ct.File, ct.Document(""), ct.Registry(t, components...), config.Options{Override: func(architecture *core.Element) {
		architecture.Add(core.NewElement("listen", "port", "80"))
	}})
	ct.Refused(t, err, core.CodeUnknownParameter, "command line: ")
}

func TestAnUploadFindsFilesBesideTheConfigurationAndIsNotBlamedOnIt(t *testing.T) {
	dir := t.TempDir()
	reader := core.Service{Name: "reader", Params: core.Params{core.String("file")}, New: func(s *core.Setup) (any, error) {
		_, content, err := s.ReadFile("file")
		return content, err
	}}
	r := run(t, filepath.Join(dir, ct.File), "", config.Options{}, reader)
	for _, content := range []string{"first", "second"} {
		ct.Must(t, os.WriteFile(filepath.Join(dir, "rules.txt"), []byte(content), 0o600))
		ct.Must(t, r.Reconfigure(t.Context(), ct.Document(services(`<service use="reader" file="rules.txt"/>`))))
		read, _ := core.Find[[]byte](r.Broker())
		ct.Equal(t, string(read), content)
	}
	err := r.Reconfigure(t.Context(), ct.Document(services(store+"\n"+store)))
	ct.Equal(t, fmt.Sprint(err), `3:1: the service "store" is selected twice (see 2:11)`)
}

func TestConcurrentAmendmentsAreAllKept(t *testing.T) {
	r := ct.Start(t, "", components...)
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			standing := core.NewElement("subscribe", "name", fmt.Sprint("s", i)).Add(core.NewElement("filter"))
			if err := r.Amend(t.Context(), nil, []*core.Element{standing}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	ct.Equal(t, len(r.Broker().Subscriptions()), 20)
}

func TestAChangeThatHasBegunOutlivesItsRequestAndOthersMayGiveUp(t *testing.T) {
	starting, release := make(chan struct{}), make(chan struct{})
	slow := core.Service{Name: "slow", New: func(s *core.Setup) (any, error) {
		s.OnStart(func(ctx context.Context) error {
			close(starting)
			<-release
			return ctx.Err()
		})
		return nil, nil
	}}
	r := ct.Start(t, "", slow)
	ctx, hangUp := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Reconfigure(ctx, ct.Document(services(`<service use="slow"/>`))) }()
	<-starting
	r.Publish(`{}`) // a slow start holds no publisher up
	hangUp()
	ct.Refused(t, r.Reconfigure(ctx, ct.Document("")), core.CodeUnavailable, "gave up waiting for another change")
	close(release)
	ct.Must(t, <-done)
	ct.Says(t, string(r.Configuration()), `"slow"`)
}

func TestAClosedBrokerTakesNoChange(t *testing.T) {
	r := ct.Start(t, "")
	ct.Must(t, r.Broker().Close(t.Context()))
	ct.Refused(t, r.Change(""), core.CodeClosed)
}
