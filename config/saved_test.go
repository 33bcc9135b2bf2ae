package config_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// saver starts services that share a saved file, as one does that is restarted.
type saver struct {
	t     *testing.T
	saved string
	log   *ct.Log
}

func newSaver(t *testing.T) saver {
	return saver{t, filepath.Join(t.TempDir(), "new folder", "config.saved"), new(ct.Log)}
}

func (s saver) try(body string) (*config.Running, error) {
	r, err := config.Start(s.t.Context(), "etc/test.xml", ct.Document(body), ct.Registry(s.t, components...),
		config.Options{Saved: s.saved, Logger: slog.New(slog.NewTextHandler(s.log, nil))})
	if err == nil {
		s.t.Cleanup(func() { ct.Must(s.t, r.Broker().Close(context.Background())) })
	}
	return r, err
}

func (s saver) start(body string) *config.Running {
	s.t.Helper()
	r, err := s.try(body)
	ct.Must(s.t, err)
	return r
}

func edit(t *testing.T, r *config.Running, old, replacement string) {
	t.Helper()
	ct.Must(t, r.Reconfigure(t.Context(), []byte(strings.Replace(string(r.Configuration()), old, replacement, 1))))
}

func savedState(r *config.Running) [2]bool {
	_, applies, inForce := r.Saved()
	return [2]bool{applies, inForce}
}

func mailArgs(r *config.Running) *core.Args { return core.FindAll[*core.Args](r.Broker())[0] }

const mailAtOne = `<services><service use="mail" server="one" password=" hush &lt;&amp;&#10;"/></services>`

func TestASavedConfigurationRunsAtTheNextStartWithItsSecrets(t *testing.T) {
	s := newSaver(t)
	r := s.start(mailAtOne)
	secret := mailArgs(r).String("password")
	edit(t, r, `"one"`, `"two"`)
	ct.Equal(t, savedState(r), [2]bool{false, false})
	ct.Must(t, r.Save(t.Context()))
	ct.Equal(t, savedState(r), [2]bool{true, true})
	edit(t, r, `"two"`, `"three"`)
	ct.Equal(t, savedState(r), [2]bool{true, false})

	r = s.start(mailAtOne)
	ct.Equal(t, mailArgs(r).String("server")+mailArgs(r).String("password"), "two"+secret)
	ct.Equal(t, filepath.Dir(mailArgs(r).Element().Position.File), "etc")
	ct.Equal(t, savedState(r), [2]bool{true, true})
	info, err := os.Stat(s.saved)
	ct.Must(t, err)
	ct.Equal(t, info.Mode().Perm()&0o077, 0)
	ct.Equal(t, strings.Contains(s.log.String()+string(r.Configuration()), "hush"), false)
}

func TestASavedConfigurationNeverHidesALaterEditOfTheFile(t *testing.T) {
	s := newSaver(t)
	r := s.start(mailAtOne)
	edit(t, r, `"one"`, `"two"`)
	ct.Must(t, r.Save(t.Context()))
	ct.Must(t, r.Reload(t.Context(), "etc/test.xml", ct.Document(mailAtOne)))
	ct.Equal(t, mailArgs(r).String("server"), "two")

	edited := strings.Replace(mailAtOne, "one", "four", 1)
	ct.Must(t, r.Reload(t.Context(), "etc/test.xml", ct.Document(edited)))
	ct.Equal(t, mailArgs(r).String("server"), "four")
	ct.Equal(t, savedState(r), [2]bool{false, false})
	ct.Equal(t, mailArgs(s.start(edited)).String("server"), "four")
	ct.Says(t, s.log.String(), "the saved configuration is ignored")
}

func TestResetGoesBackToTheFileOrChangesNothing(t *testing.T) {
	s := newSaver(t)
	r := s.start(mailAtOne)
	edit(t, r, "<services>", `<subscription><plugin use="require"/></subscription><services>`)
	ct.Must(t, r.Save(t.Context()))
	r = s.start(mailAtOne)
	user, err := r.Broker().Session(core.Client{}).Subscribe(t.Context(), core.Source{
		Root: core.NewElement("subscription").Add(&core.Element{Name: "require", Text: "a"}),
	})
	ct.Must(t, err)
	ct.Refused(t, r.Reset(t.Context()), core.CodeInUse, user.ID())
	ct.Equal(t, savedState(r), [2]bool{true, true})

	user.Close()
	ct.Must(t, r.Reset(t.Context()))
	for _, r := range []*config.Running{r, s.start(mailAtOne)} {
		ct.Equal(t, strings.Contains(string(r.Configuration()), "require"), false)
	}
	ct.Must(t, r.Reset(t.Context())) // with nothing saved
}

func TestFaultsInSavingNameTheFile(t *testing.T) {
	ct.Refused(t, ct.Start(t, "").Save(t.Context()), core.CodeUnavailable, "no file to save")
	s := newSaver(t)
	r := s.start("")
	ct.Must(t, os.MkdirAll(filepath.Join(s.saved, "in the way"), 0o700))
	ct.Refused(t, r.Save(t.Context()), core.CodeUnavailable, s.saved)
	left, _ := filepath.Glob(s.saved + ".*")
	ct.Equal(t, len(left), 0)

	ct.Must(t, os.RemoveAll(s.saved))
	ct.Must(t, os.WriteFile(s.saved, []byte("<architecture>\n<oops/></architecture>"), 0o600))
	_, err := s.try("")
	ct.Says(t, err.Error(), "config.saved:2:1")
}

func TestCheckKnowsTheMasksAndChangesNothing(t *testing.T) {
	r := ct.Start(t, mailAtOne, components...)
	shown := string(r.Configuration())
	ct.Must(t, r.Check([]byte(strings.Replace(shown, `"one"`, `"two"`, 1))))
	problems := core.Problems(r.Check([]byte(strings.Replace(shown, "server=", "sever=", 1))))
	ct.Equal(t, len(problems), 1)
	ct.Equal(t, problems[0].Position, core.Position{Line: 4, Column: 25})
	ct.Equal(t, string(r.Configuration()), shown)
}
