package ctime

import (
	"io/fs"
	"syscall"
	"time"
)

func of(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
