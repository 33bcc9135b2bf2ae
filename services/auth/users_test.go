package auth_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/auth"
)

func TestAnEditCannotOpenAnAccountOrAddAnother(t *testing.T) {
	path := filepath.Join(t.TempDir(), "passwd")
	ct.Must(t, auth.SetPassword(path, "ada", auth.Locked))
	for _, hash := range []string{"", " ", ":x", "*\neve:"} {
		ct.Equal(t, core.CodeOf(auth.SetPassword(path, "ada", hash)), core.CodeBadValue)
	}
	content, err := os.ReadFile(path)
	ct.Must(t, err)
	ct.Equal(t, string(content), "ada:*\n")

	if _, err := auth.IssueToken(filepath.Join(t.TempDir(), "tokens"), "#ada\neve", time.Time{}); err == nil {
		t.Error("a name of two lines got a token")
	}
}
