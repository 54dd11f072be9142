package node

import (
	"context"
	"io"
	"log/slog"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/backup"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/service"
)

// RestoreFolder fills an unused data folder from a backup.
func RestoreFolder(ctx context.Context, from io.Reader, folder home.Folder, log *slog.Logger) (backup.Contents, error) {
	hold, err := folder.Own(ctx)
	if err != nil {
		return backup.Contents{}, err
	}
	defer hold.Release()
	server, err := embedded.Start(embedded.Config{Dir: hold.Streams(), Room: hold.Room, Log: log})
	if err != nil {
		return backup.Contents{}, blameDisk(folder, err)
	}
	defer server.Stop()
	contents, err := Restore(ctx, from, server.Storage(), log)
	return contents, blameDisk(folder, err)
}

// Restore fills an unused namespace of a bus from a backup.
func Restore(ctx context.Context, from io.Reader, to natsbus.Config, log *slog.Logger) (backup.Contents, error) {
	storage, err := openStorage(ctx, to, log)
	if err != nil {
		return backup.Contents{}, err
	}
	defer storage.Close()
	return backup.Restore(ctx, from, storage, service.Admin)
}
