package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/silence"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
)

// BePatient is for a command that waits by its nature. From then on it waits for a
// frozen orchestrator too, where another would give up with silence.ErrSilent.
func (g *Global) BePatient() { g.patient = true }

// NoteWith has news of a frozen orchestrator printed by note, for a command that draws on standard error.
func (g *Global) NoteWith(note func(string)) { g.note = note }

func (g *Global) say(format string, args ...any) {
	if g.note == nil {
		show.Note(format, args...)
		return
	}
	g.note(fmt.Sprintf(format, args...))
}

// watched returns a client that says when the server, which people know as name, freezes and thaws.
func (g *Global) watched(next http.RoundTripper, server, name string) *http.Client {
	notify := func(silent bool, reason string) {
		if silent {
			g.say("The orchestrator at %s isn't answering (%s). Still waiting.", name, cmp.Or(reason, "it may be suspended or frozen"))
		} else {
			g.say("The orchestrator is answering again.")
		}
	}
	return &http.Client{Transport: &silence.Transport{Next: next, Probe: strings.TrimRight(server, "/") + "/readyz", Notify: notify, Patient: g.patient}}
}

func (g *Global) callNamed(server string) (*client.Client, error) {
	next := http.DefaultTransport
	if ca := cmp.Or(g.serverCA, os.Getenv("ROSTRUM_CA")); ca != "" {
		trust, err := tlsconfig.Trusting(ca)
		if err != nil {
			return nil, err
		}
		next = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust}
	}
	return client.New(client.Config{Server: server, HTTPClient: g.watched(next, server, server), AllowCleartext: g.AllowCleartext})
}

// AwaitFolder calls take, which waits for its turn at the data folder, and says so if that takes long.
func (g *Global) AwaitFolder(take func() error) error {
	defer awake.AfterFunc(silence.NoticeAfter, func() {
		g.say("Waiting for the data folder: another process has it open, and is busy or suspended.")
	})()
	for {
		if err := take(); !g.patient || !errors.Is(err, home.ErrBusy) {
			return err
		}
	}
}

func (g *Global) visit(ctx context.Context, folder home.Folder) (owner *home.Owner, hold *home.Hold, err error) {
	err = g.AwaitFolder(func() (err error) {
		owner, hold, err = folder.Visit(ctx)
		return err
	})
	return owner, hold, err
}
