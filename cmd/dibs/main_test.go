package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dibs/dibs/internal/cli/clitest"
)

// TestMain puts this binary on the PATH as dibs, for the scripts and for the tests that need real processes.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dibs": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Cmds:                scriptCommands,
		Setup: func(env *testscript.Env) error {
			env.Values[serverKey{}] = new(server)
			return nil
		},
	})
}

type serverKey struct{}

var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"exits": clitest.Exits,

	// serve [VARIABLE=VALUE]... ARG... starts dibs serve on a free port. Its log is the file serve.log.
	"serve": func(ts *testscript.TestScript, _ bool, args []string) {
		var env []string
		for len(args) > 0 && strings.HasPrefix(args[0], "DIBS_") {
			env, args = append(env, args[0]), args[1:]
		}
		s, err := startServer(ts.MkAbs("."), env, args...)
		ts.Check(err)
		ts.Defer(s.kill)
		*ts.Value(serverKey{}).(*server) = *s
	},

	// awaitlog PATTERN waits for the server to log a match.
	"awaitlog": func(ts *testscript.TestScript, _ bool, args []string) {
		_, err := ts.Value(serverKey{}).(*server).awaitLog(args[0])
		ts.Check(err)
	},

	// terminate ends the server, which must exit with 0.
	"terminate": func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Value(serverKey{}).(*server).terminate())
	},

	// http STATUS 'METHOD PATH [BODY]' [HEADER]... asks the server, and puts the reply's headers and body in stdout.
	// A STATUS that ends in ... may take a while to appear.
	"http": func(ts *testscript.TestScript, _ bool, args []string) {
		want, patient := strings.CutSuffix(args[0], "...")
		for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
			status, text, err := ts.Value(serverKey{}).(*server).call(args[1], args[2:]...)
			ts.Check(err)
			if strconv.Itoa(status) == want {
				_, _ = ts.Stdout().Write([]byte(text))
				return
			}
			if !patient || time.Now().After(deadline) {
				ts.Fatalf("status %d, want %s\n%s", status, want, text)
			}
		}
	},

	// readenv VARIABLE FILE sets the variable to the file's text.
	"readenv": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
	},

	// private FILE... fails if other users may read or write one.
	"private": func(ts *testscript.TestScript, _ bool, args []string) {
		for _, name := range args {
			info, err := os.Stat(ts.MkAbs(name))
			ts.Check(err)
			if info.Mode()&0o077 != 0 {
				ts.Fatalf("%s has mode %v", name, info.Mode())
			}
		}
	},
}

// eachCommand visits every command but those on Bloom filter files, which have their own tests and page.
func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	for _, sub := range cmd.Commands() {
		if sub.Name() != "bloom" {
			visit(sub)
			eachCommand(sub, visit)
		}
	}
}

func TestEveryCommandAndFlagIsInTheReference(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join("..", "..", "docs", "reference.md"))
	if err != nil {
		t.Fatal(err)
	}
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		if !bytes.Contains(reference, []byte(cmd.CommandPath())) {
			t.Errorf("docs/reference.md lacks %s", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			for _, word := range append([]string{"--" + f.Name}, f.Annotations[variableAnnotation]...) {
				if !regexp.MustCompile(word + `[^\w-]`).Match(reference) {
					t.Errorf("docs/reference.md lacks %s of %s", word, cmd.CommandPath())
				}
			}
		})
	})
}

// wantRun runs a command line in this process, and checks its exit status and a part of its output.
func wantRun(t *testing.T, line string, status int, want string, more ...string) {
	t.Helper()
	var out strings.Builder
	if got := run(t.Context(), append(strings.Fields(line), more...), nil, &out, &out); got != status || !strings.Contains(out.String(), want) {
		t.Fatalf("dibs %s = %d %s, want %d %s", line, got, &out, status, want)
	}
}
