package main

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// A container is an unpacked image.
type container struct {
	root   string
	config v1.Config
}

func unpack(t *testing.T) container {
	work := t.TempDir()
	binary, out := filepath.Join(work, "dibs"), filepath.Join(work, "image")
	build := exec.Command("go", "build", "-C", "../..", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/dibs")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(t, build)
	if err := write(out, "1.2.3", "../notices.txt", []string{binary}); err != nil {
		t.Fatal(err)
	}

	folder := must(layout.ImageIndexFromPath(out))
	index := must(folder.ImageIndex(must(folder.IndexManifest()).Manifests[0].Digest))
	if err := validate.Index(index); err != nil {
		t.Fatal(err)
	}
	entry := must(index.IndexManifest()).Manifests[0]
	if got := entry.Platform.String(); got != "linux/"+runtime.GOARCH {
		t.Fatalf("the image is for %s", got)
	}
	image := must(index.Image(entry.Digest))
	c := container{t.TempDir(), must(image.ConfigFile()).Config}
	untar := exec.Command("tar", "-x", "--numeric-owner", "-C", c.root)
	untar.Stdin = mutate.Extract(image)
	run(t, untar)
	// With this, as with a read-only root, the user can write only to the volume.
	run(t, exec.Command("chmod", "755", c.root, filepath.Join(c.root, "tmp")))
	return c
}

// command runs the entry point as a container engine would, though with only a chroot around it.
func (c container) command(t *testing.T, args ...string) *exec.Cmd {
	uid, gid, _ := strings.Cut(c.config.User, ":")
	cmd := exec.CommandContext(t.Context(), c.config.Entrypoint[0], args...)
	cmd.Env, cmd.Dir = c.config.Env, c.config.WorkingDir
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot:     c.root,
		Credential: &syscall.Credential{Uid: uint32(must(strconv.Atoi(uid))), Gid: uint32(must(strconv.Atoi(gid)))},
	}
	return cmd
}

func get(t *testing.T, url, token string) string {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return string(must(io.ReadAll(reply.Body)))
}

func TestImageServes(t *testing.T) {
	if os.Getuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("a chroot needs root")
	}
	c := unpack(t)
	if strings.HasPrefix(c.config.User, "0:") {
		t.Error("the image runs as root")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(must(os.ReadFile(filepath.Join(c.root, "etc/ssl/certs/ca-certificates.crt")))) {
		t.Error("the image has no root certificates")
	}

	load := c.command(t, "import", "-")
	load.Stdin = strings.NewReader("alice\n")
	run(t, load)

	const token = "0123456789abcdef0123456789abcdef"
	serve := c.command(t, append(c.config.Cmd, "--json", "--listen=127.0.0.1:0", "--token="+token)...)
	log := bufio.NewScanner(must(serve.StderrPipe()))
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	var line struct{ URL string }
	for line.URL == "" {
		if !log.Scan() || json.Unmarshal(log.Bytes(), &line) != nil {
			t.Fatalf("serve did not start: %s", log.Text())
		}
	}

	for path, want := range map[string]string{
		"/v1/check?name=Alice": `"reason":"taken"`,
		"/v1/check?name=robin": `"available":true`,
		"/v1/nothing":          `"status":404`,
		"/dibs-field.js":       "customElements",
	} {
		if got := get(t, line.URL+path, token); !strings.Contains(got, want) {
			t.Errorf("%s: %.200s, want %s", path, got, want)
		}
	}
	checkAlerts(t, get(t, line.URL+"/metrics", token))

	if err := serve.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	for log.Scan() {
		if strings.Contains(log.Text(), `"level":"ERROR"`) {
			t.Error(log.Text())
		}
	}
	if err := serve.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

// checkAlerts fails for an alert on a metric that the service does not have, since that could never fire.
func checkAlerts(t *testing.T, metrics string) {
	alerts := string(must(os.ReadFile("../alerts.yaml")))
	for _, name := range regexp.MustCompile(`dibs_\w+|path="[^"]+"`).FindAllString(alerts, -1) {
		if !strings.Contains(metrics, name) {
			t.Errorf("alerts.yaml uses %s, which /metrics lacks", name)
		}
	}
}

func TestOnlyStaticLinuxBuildsArePacked(t *testing.T) {
	work := t.TempDir()
	source, binary := filepath.Join(work, "main.go"), filepath.Join(work, "program")
	if err := os.WriteFile(source, []byte("package main\nfunc main() {}"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", binary, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	run(t, build)
	if err := write(work, "1", "../notices.txt", []string{binary}); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("a build with cgo gave %v", err)
	}
}
