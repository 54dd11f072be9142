package node

import (
	"context"
	"fmt"
	"log/slog"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/salvage"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
)

// Salvaged says what a salvage copied, and what it could not.
type Salvaged = salvage.Report

// Salvage copies all that is intact in a data folder to a new one, and changes nothing in the old.
// If external is set, the streams are those of that bus, and the old folder gives only its secrets.
func Salvage(ctx context.Context, old home.Folder, external *natsbus.Config, to home.Folder, log *slog.Logger) (report Salvaged, err error) {
	if err := to.CheckNew(old); err != nil {
		return report, err
	}
	from, release, err := readRemains(ctx, old, external, log)
	if err != nil {
		return report, err
	}
	defer release()
	err = fill(ctx, to, log, func(hold *home.Hold, storage *streams.Storage) error {
		if report, err = salvage.Copy(ctx, from, storage, service.Admin); err != nil {
			return err
		}
		lost, err := hold.Inherit(old)
		for _, file := range lost {
			report.Lost = append(report.Lost, salvage.Loss{File: file, What: "all of it; the next start makes a new one"})
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("%w; remove %s before the next try", err, to)
	}
	return report, err
}

func readRemains(ctx context.Context, old home.Folder, external *natsbus.Config, log *slog.Logger) (from salvage.Source, release func(), err error) {
	if external == nil {
		if release, err = old.Freeze(); err != nil {
			return nil, nil, err
		}
		from, err = salvage.FromFiles(old.Streams())
	} else {
		var storage *streams.Storage
		if storage, err = openStorage(ctx, *external, log); err != nil {
			return nil, nil, err
		}
		release = storage.Close
		from, err = salvage.FromBus(ctx, storage)
	}
	if err != nil {
		release()
	}
	return from, release, err
}

// fill opens the streams of a data folder, with no orchestrator on them.
func fill(ctx context.Context, folder home.Folder, log *slog.Logger, write func(*home.Hold, *streams.Storage) error) error {
	hold, err := folder.Own(ctx)
	if err != nil {
		return err
	}
	defer hold.Release()
	server, err := embedded.Start(embedded.Config{Dir: hold.Streams(), Room: hold.Room, Log: log})
	if err != nil {
		return explainFullDisk(folder, err)
	}
	defer server.Stop()
	storage, err := streams.Open(ctx, server.Storage(), server.Files())
	if err != nil {
		return explainFullDisk(folder, err)
	}
	defer storage.Close()
	return explainFullDisk(folder, write(hold, storage))
}
