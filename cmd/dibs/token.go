package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/dibs/dibs/dibshttp"
	"github.com/dibs/dibs/internal/atomicfile"
	"github.com/dibs/dibs/internal/cli"
)

const (
	tokenFilePeriod   = time.Second
	maxTokenFileBytes = 1 << 20
)

// readGivenToken takes the token from --token or --token-file, if there is either. A flag beats the other's variable.
func (s *service) readGivenToken(cmd *cobra.Command) (err error) {
	tokenFlag, fileFlag := cmd.Flags().Changed("token"), cmd.Flags().Changed("token-file")
	s.api.Tokens = new(dibshttp.Tokens)
	switch {
	case s.token != "" && s.tokenFile != "" && tokenFlag == fileFlag:
		return errors.New("give --token or --token-file (DIBS_TOKEN or DIBS_TOKEN_FILE), but not both")
	case tokenFlag || s.token != "" && !fileFlag:
		s.tokenFile = ""
		if _, err = s.api.Tokens.Set(s.token); err != nil {
			return fmt.Errorf("--token: %w", err)
		}
	case fileFlag || s.tokenFile != "":
		_, err = s.readTokenFile()
	}
	return err
}

// ensureToken falls back on the token in the state folder, which it makes the first time.
func (s *service) ensureToken() error {
	if s.token != "" || s.tokenFile != "" {
		return nil
	}
	s.tokenFile = filepath.Join(s.stateDir, "token")
	if _, err := os.Stat(s.tokenFile); err != nil {
		if err := createTokenFile(s.tokenFile); err != nil {
			return fmt.Errorf("cannot keep a token in the state folder: %w; give a --state-dir that this user can write, or a --token-file", err)
		}
	}
	s.api.Logger.Info("writes need the token in this file", "token_file", s.tokenFile)
	_, err := s.readTokenFile()
	return err
}

func createTokenFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock") // nodes that share the folder may start at once
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Write(path, 0o600, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, rand.Text())
		return err
	})
}

// readTokenFile sets the tokens to the file's lines.
func (s *service) readTokenFile() (changed bool, err error) {
	f, err := os.Open(s.tokenFile)
	if err != nil {
		return false, fmt.Errorf("token file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(cli.WithoutBOM(http.MaxBytesReader(nil, f, maxTokenFileBytes))) // a line cut short would gain rights
	if err != nil {
		return false, fmt.Errorf("token file %s, of at most %d bytes: %w", s.tokenFile, maxTokenFileBytes, err)
	}
	if changed, err = s.api.Tokens.SetFromFile(string(text)); err != nil {
		return false, fmt.Errorf("token file %s: %w", s.tokenFile, err)
	}
	return changed, nil
}

// followTokenFile reads the file again and again until ctx ends. Polling also sees a mounted secret being replaced,
// which no signal announces. A pipe, as from a shell's <(...), has nothing more to give.
func (s *service) followTokenFile(ctx context.Context, reload <-chan os.Signal) {
	if info, err := os.Stat(s.tokenFile); err == nil && !info.Mode().IsRegular() {
		return
	}
	tick, failing := time.Tick(tokenFilePeriod), false
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-reload:
		}
		changed, err := s.readTokenFile()
		switch {
		case err != nil && !failing:
			s.api.Logger.Warn("keeping the old tokens", "error", err)
		case changed:
			s.api.Logger.Info("the tokens changed", "token_file", s.tokenFile)
		}
		failing = err != nil
	}
}

// hangups delivers SIGHUP, which operators send to mean "reload". At a terminal it means that the terminal has closed,
// and is left to end the process.
func hangups(cmd *cobra.Command) <-chan os.Signal {
	c := make(chan os.Signal, 1)
	if !cli.IsTerminal(cmd.ErrOrStderr()) {
		signal.Notify(c, syscall.SIGHUP)
	}
	return c
}
