package wasm

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

func declaring(components string) []byte {
	return sample{declares: `<module abi="1">` + components + `</module>`}.assemble()
}

func TestUnusableModules(t *testing.T) {
	good := sample{}.assemble()
	for name, c := range map[string]struct {
		code            []byte
		children, words string
	}{
		"an empty file":      {nil, "", "not a WebAssembly module"},
		"a native program":   {[]byte("\x7fELF\x02\x01\x01\x00"), "", "GOOS=wasip1"},
		"half a file":        {good[:len(good)/2], "", "cut short"},
		"someone else's":     {binaryHeader, "", `does not import "declare"`},
		"an unknown import":  {bytes.Replace(good, []byte("length"), []byte("launch"), 1), "", "launch"},
		"invalid code":       {sample{test: drop}.assemble(), "", "not valid WebAssembly"},
		"a later proposal":   {sample{test: []byte{0x12, callTest}}.assemble(), "", "not in WebAssembly 2.0"},
		"a hand on the fuel": {sample{test: code(i32(1), []byte{opGlobalSet, 0}, i32(1))}.assemble(), "", "a global that it does not have"},
		"a huge table":       {sample{table: []byte{0, 0xff, 0xff, 0x7f}}.assemble(), "", "100000 entries"},
		"an endless start":   {sample{start: code(forever(), drop)}.assemble(), "", "longer than the limit of 100ms"},
		"a bad pointer":      {sample{start: code(i32(page), i32(1), []byte{opCall, callDeclare})}.assemble(), "", "outside its memory"},
		"a program":          {sample{exports: map[string]byte{"_start": callStart}}.assemble(), "", "-buildmode=c-shared"},
		"a missing export": {
			sample{exports: map[string]byte{"espalier_declare": callEspalierDeclare, "espalier_new": callNew}}.assemble(), "", `does not export "espalier_test"`,
		},
		"a wrong signature": {sample{exports: map[string]byte{"espalier_declare": callNew}}.assemble(), "", `"espalier_declare" must take 0`},
		"a later interface": {sample{declares: `<module abi="2"><codec/></module>`}.assemble(), "", "version 2 of the interface"},
		"no components":     {declaring(""), "", "call guest.Declare from init"},
		"too many":          {declaring(strings.Repeat(`<predicate name="a"/>`, mostParts+1)), "", "more than 256 components"},
		"a bad name":        {declaring(`<predicate name="a b"/>`), "", `"a b" cannot be a name`},
		"a name twice":      {declaring(`<predicate name="a"/><operator name="A"/>`), "", "two components are named"},
		"a parameter twice": {declaring(`<predicate name="a"><param name="x"/><param name="X"/></predicate>`), "", `"X" twice`},
		"a bad default":     {declaring(`<predicate name="a"><param name="x" type="int" default="many"/></predicate>`), "", `"many"`},
		"a built-in tag":    {declaring(`<predicate name="GT"/>`), "", "two owners"},
		"only filters":      {declaring(`<inputFilter name="a"/>`), "", `put <filter use="a"/> inside`},
		"a misspelt filter": {good, `<filter use="tiny-inn"/>`, `did you mean "tiny-in"`},
		"a stray child":     {good, `<plugin use="tiny"/>`, "holds only <filter"},
		"a stray parameter": {good, `<filter use="tiny-in" size="1"/>`, `"size"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tryStart(t, saved(t, "bad.wasm", c.code, `timeout="50ms"`, c.children))
			wantError(t, err, "config.xml:2:", c.words)
		})
	}
}

func TestUnusableTags(t *testing.T) {
	tiny := sample{}.assemble()
	start(t, saved(t, "tiny.wasm", tiny, "", ""))
	for tags, words := range map[string]string{
		`<pack use="wasm"/>`:                               "either a file or the module",
		`<pack use="wasm" file="absent.wasm"/>`:            "absent.wasm",
		`<pack use="wasm" file="."/>`:                      "not a regular file",
		saved(t, "tiny.wasm", tiny, `memory="1KiB"`, ""):   "more memory than the limit of 1KiB",
		allowUploads + `<pack use="wasm">tiny.wasm</pack>`: "not in base64",
	} {
		_, err := tryStart(t, tags)
		wantError(t, err, "config.xml:2:", words)
	}
}

const allowUploads = `<services><service use="uploads"/></services>`

func inline(code []byte) string {
	text := base64.StdEncoding.EncodeToString(code)
	return `<pack use="wasm">` + text[:76] + "\r\n  " + text[76:] + `</pack>`
}

func isLoaded(code []byte) bool {
	modules.Lock()
	defer modules.Unlock()
	_, loaded := modules.byHash[sha256.Sum256(code)]
	return loaded
}

// unseen returns a module that no test has loaded yet.
func unseen(t *testing.T) []byte {
	return declaring(`<predicate name="tiny" standalone="true" doc="` + t.TempDir() + `"/>`)
}

func TestUploadsMustBeAllowedFromTheStart(t *testing.T) {
	upload := unseen(t)
	closed := start(t, "")
	wantError(t, closed.Reconfigure(t.Context(), architecture(inline(upload))), "2:1", "uploads")
	wantError(t, closed.Reconfigure(t.Context(), architecture(allowUploads+inline(upload))), `"uploads" cannot be added`)
	if isLoaded(upload) {
		t.Error("a module that was refused has run")
	}

	open := start(t, allowUploads)
	must(t, open.Reconfigure(t.Context(), architecture(allowUploads+inline(upload))))
	must(t, open.Reconfigure(t.Context(), open.Configuration()))
	tiny := open.subscribe(`<tiny/>`)
	open.publish("n=1")
	wantReceived(t, tiny, "n=1")
	if !isLoaded(upload) {
		t.Error("the module is not among those loaded")
	}
}

func TestAChangedFileServesOnlyNewSubscriptions(t *testing.T) {
	tags := saved(t, "tiny.wasm", sample{test: i32(1)}.assemble(), "", "")
	s := start(t, tags)
	before := s.subscribe(`<subscribe name="before"><tiny/></subscribe>`)

	saved(t, "tiny.wasm", []byte("half written"), "", "")
	wantError(t, s.Reconfigure(t.Context(), architecture(tags)), "not a WebAssembly module")
	saved(t, "tiny.wasm", sample{test: i32(0)}.assemble(), "", "")
	must(t, s.Reconfigure(t.Context(), architecture(tags)))
	after := s.subscribe(`<tiny/>`)
	s.publish("n=1")
	wantReceived(t, before, "n=1")
	wantReceived(t, after, "")
	wantError(t, s.Reconfigure(t.Context(), architecture("")), `"tiny" is in use`, "before")
}

func TestAModuleThatNothingUsesIsFreed(t *testing.T) {
	defer func(usual time.Duration) { linger = usual }(linger)
	linger = 0
	old := unseen(t)
	s := start(t, saved(t, "tiny.wasm", old, "", ""))
	user := s.subscribe(`<tiny/>`)
	must(t, s.Reconfigure(t.Context(), architecture(saved(t, "tiny.wasm", unseen(t), "", ""))))
	runtime.GC()
	s.publish("n=1")
	wantReceived(t, user, "n=1")
	user.Close()
	s.publish("n=2")
	for collections := 0; isLoaded(old); collections++ {
		if runtime.GC(); collections == 1000 {
			t.Fatal("the module is still loaded")
		}
	}
}

func TestCompilingHasATimeLimit(t *testing.T) {
	defer func(usual time.Duration) { compileTimeout = usual }(compileTimeout)
	t.Setenv(cacheVariable, "")
	s, tags := start(t, ""), saved(t, "tiny.wasm", unseen(t), "", "")
	compileTimeout = 0
	wantError(t, s.Reconfigure(t.Context(), architecture(tags)), "tiny.wasm", "compiling it takes more than 0s")
	compileTimeout = time.Minute
	must(t, s.Reconfigure(t.Context(), architecture(tags)))
}

func TestCompiledCodeIsCached(t *testing.T) {
	cache := t.TempDir()
	t.Setenv(cacheVariable, cache)
	start(t, saved(t, "tiny.wasm", unseen(t), "", ""))
	if files, _ := filepath.Glob(filepath.Join(cache, "*", "*")); len(files) == 0 && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		t.Error("nothing was written")
	}
	t.Setenv(cacheVariable, os.Args[0])
	_, err := tryStart(t, saved(t, "tiny.wasm", unseen(t), "", ""))
	wantError(t, err, cacheVariable)
}

func FuzzLoad(f *testing.F) {
	good := sample{test: code(deepAtFirst, twice, forever(i32(0), i32(0), i32(9), memoryFill))}.assemble()
	for i := len(binaryHeader); i < len(good)-len(tinyDeclarations); i++ {
		damaged := bytes.Clone(good)
		damaged[i] ^= 0x83
		f.Add(damaged)
	}
	f.Add(good)
	f.Fuzz(func(t *testing.T, code []byte) {
		l := limits{memory: 1 << 20, timeout: 5 * time.Millisecond}
		m, err := compile(code, l)
		if err != nil {
			return
		}
		shared := &sandbox{account: &account{limit: math.MaxInt}, limits: core.DefaultLimits}
		if in, err := newInstance(m, l, shared); err == nil {
			if m.compiled.ExportedFunctions()["espalier_test"] != nil {
				_, _ = in.call(exportTest, scope{}, l.timeout, 0, 1)
			}
			in.close()
		}
		if shared.account.used != 0 {
			t.Errorf("%d bytes are still held", shared.account.used)
		}
	})
}
