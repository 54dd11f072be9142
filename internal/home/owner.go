package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/tlsconfig"
)

const ownerFile = "owner.json"

// ExecutorUser is the name that executors log in to the embedded bus with.
const ExecutorUser = "executor"

// Owner is what the process that has a folder tells the others.
type Owner struct {
	PID int `json:"pid"`
	// Run is the id of a local run, and empty for a server.
	Run string `json:"run,omitempty"`
	API string `json:"api"`
	Bus string `json:"bus,omitempty"`
	// Certificate is the fingerprint of its listeners' certificate, if any.
	Certificate string `json:"certificate,omitempty"`
	// Namespace is set if the bus is external. Then Bus has no credentials.
	Namespace string `json:"namespace,omitempty"`
}

// Announce leaves the owner's addresses in the folder.
func (h *Hold) Announce(o Owner) error {
	h.announced.Store(true)
	return h.write(ownerFile, jsonv.Must(o))
}

// Withdraw removes the addresses, so that commands wait for the folder and don't call a server that is stopping.
func (h *Hold) Withdraw() {
	h.announced.Store(false)
	_ = os.Remove(h.path(ownerFile))
}

func (f Folder) readOwner() (*Owner, error) {
	data, err := os.ReadFile(f.path(ownerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	owner := new(Owner)
	if err == nil {
		err = json.Unmarshal(data, owner)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.path(ownerFile), err)
	}
	return owner, nil
}

// HTTPClient calls the owner's API directly, whatever proxy is set, and trusts its certificate alone.
func (o *Owner) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: tlsconfig.Pinned(func() string { return o.Certificate })}}
}

// Find returns the owner of the folder named by dir, with its credentials. The
// error is ErrNoOwner while there is none.
func Find(dir string) (*Owner, Credentials, error) {
	f, err := Locate(dir)
	if err != nil {
		return nil, Credentials{}, err
	}
	owner, _, err := f.Owner()
	if err != nil {
		return nil, Credentials{}, err
	}
	if owner == nil {
		return nil, Credentials{}, noOwner(f)
	}
	creds, err := f.Credentials()
	return owner, creds, err
}

// ErrNoOwner says that no orchestrator has the folder now.
var ErrNoOwner = errors.New("no orchestrator owns the data folder")

type noOwner Folder

func (noOwner) Unwrap() error { return ErrNoOwner }

func (f noOwner) Error() string {
	return fmt.Sprintf("no orchestrator owns %s: start one with `orchestrator serve`, or name one elsewhere", string(f))
}

// UsesExternalBus reports whether the folder named by dir has an owner on an external bus.
func UsesExternalBus(dir string) bool {
	owner, _, err := Find(dir)
	return err == nil && owner.Namespace != ""
}

// NamedServer is $ROSTRUM_SERVER, which is called in place of a folder's owner.
func NamedServer() string { return setting("ROSTRUM_SERVER") }

// NamedToken is $ROSTRUM_TOKEN.
func NamedToken() string { return setting("ROSTRUM_TOKEN") }

// setting drops the line ending that a value may keep from the file it was read from.
func setting(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
