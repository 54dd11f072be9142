// Package ctime tells whether a file has changed by the time of its inode's last
// change, which no program can set back.
package ctime

import (
	"io/fs"
	"time"
)

// Tick is how far the clock that stamps files may lag.
const Tick = 10 * time.Millisecond

// After reports whether the file has changed after since.
func After(info fs.FileInfo, since time.Time) bool {
	at := of(info)
	if at.Nanosecond() == 0 { // some file systems keep only every second, or every other
		at = at.Add(2 * time.Second)
	}
	return at.After(since)
}

// OfEntries reports whether a folder's last change was to its entries. A move
// leaves the time of modification behind.
func OfEntries(folder fs.FileInfo) bool { return folder.ModTime().Equal(of(folder)) }
