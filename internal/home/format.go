package home

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"example.com/rostrum/internal/base/pack"
)

// formatFile is read before NATS sees the store, because an older server may
// "repair" files that a newer one wrote.
const formatFile = "format"

// checkFormat refuses a folder that a later release has written. It changes nothing.
func (f Folder) checkFormat() error {
	data, err := os.ReadFile(f.path(formatFile))
	if err != nil {
		return nil // the folder is new, or else writeFormat or create will say what is wrong with it
	}
	switch version, err := strconv.Atoi(strings.TrimSpace(string(data))); {
	case err != nil || version < 1:
		return fmt.Errorf("%s is damaged: it should hold the folder's format version, such as %d", f.path(formatFile), pack.Version)
	case version > pack.Version:
		return fmt.Errorf("the data folder %s: %w", f, pack.Newer(version, pack.Version))
	}
	return nil
}

// writeFormat gives a new folder its format. It checks again, because a later release
// may have had the store while this one waited for it.
func (h *Hold) writeFormat() error {
	if _, err := h.readOrMake(formatFile, func() []byte { return fmt.Appendln(nil, pack.Version) }); err != nil {
		return fmt.Errorf("open the data folder: %w; name another with --data", err)
	}
	return h.checkFormat()
}
