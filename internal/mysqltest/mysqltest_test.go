package mysqltest

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// certificate writes httptest's certificate, which is for 127.0.0.1 and is its own authority.
func certificate(t *testing.T) (certPath, keyPath string) {
	web := httptest.NewTLSServer(nil)
	web.Close()
	pair := web.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	certPath, keyPath = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	must(t, os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certPath, keyPath
}

func TestServerSurvivesAKillAndRestartsWithTLS(t *testing.T) {
	s := Private(t)
	url, err := s.NewDatabase()
	must(t, err)
	must(t, Exec(url, "CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)"))
	if Exec(url, "CREATE DATABASE other") == nil {
		t.Error("the user is no ordinary one")
	}
	s.Kill()
	if Exec(url, "DO 1") == nil {
		t.Error("the server still answers")
	}

	cert, key := certificate(t)
	s.Options = []string{"--ssl-cert=" + cert, "--ssl-key=" + key, "--require-secure-transport=ON"}
	must(t, s.Start())
	for parameters, want := range map[string]string{
		"": "Duplicate", "?tls=skip-verify": "Duplicate", "?ssl-ca=" + cert: "Duplicate", "?tls=true": "certificate", "?tls=false": "Error",
	} {
		err := Exec(url+parameters, "INSERT INTO t VALUES (1)")
		if err == nil || !strings.Contains(err.Error(), want) || want != "Duplicate" && strings.Contains(err.Error(), "Duplicate") {
			t.Errorf("%q: %v", parameters, err)
		}
	}
	s.Stop()
}
