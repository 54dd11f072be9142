package node

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/backup"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
)

// Backup says what a backup holds.
type Backup = backup.Contents

// ErrBackupGivenUp marks a backup that the server could not finish.
var ErrBackupGivenUp = backup.ErrGivenUp

// CheckBackup verifies a whole file, and leaves it at its start.
func CheckBackup(file io.ReadSeeker) (Backup, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Backup{}, fmt.Errorf("%w: it must be a file, which can be read twice", backup.ErrBad)
	}
	contents, err := backup.Check(file)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return contents, err
}

// RestoreFolder fills an unused data folder from a backup.
func RestoreFolder(ctx context.Context, from io.Reader, folder home.Folder, log *slog.Logger) (contents Backup, err error) {
	err = fill(ctx, folder, log, func(_ *home.Hold, storage *streams.Storage) error {
		contents, err = backup.Restore(ctx, from, storage, service.Admin)
		return err
	})
	return contents, err
}

// Restore fills an unused namespace of a bus from a backup.
func Restore(ctx context.Context, from io.Reader, to natsbus.Config, log *slog.Logger) (Backup, error) {
	storage, err := openStorage(ctx, to, log)
	if err != nil {
		return Backup{}, err
	}
	defer storage.Close()
	return backup.Restore(ctx, from, storage, service.Admin)
}
