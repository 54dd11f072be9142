package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// CatchUp folds all that the store has gained, and forgets the runs that have
// left it. It is for a core that has not yet taken over.
func (c *Core) CatchUp(ctx context.Context) error {
	store := c.cfg.Store
	if err := store.CatchUp(ctx); err != nil {
		return err
	}
	if c.followed == store.Position() {
		return nil
	}
	if snapshot := store.State(); !bytes.Equal(snapshot, c.restored) {
		if err := c.System.Restore(snapshot); err != nil {
			return err
		}
		c.restored = snapshot
	}
	live := map[string]bool{}
	for _, tip := range store.Live() {
		live[tip.Run] = true
		follow := c.followRun
		if tip.Run == ledger.System {
			follow = c.followSystem
		}
		if err := follow(ctx, tip); err != nil {
			return err
		}
	}
	for _, r := range c.Engine.Runs() {
		if !live[r.ID()] {
			c.Engine.Forget(r.ID())
		}
	}
	c.followed = store.Position()
	return nil
}

func (c *Core) followSystem(ctx context.Context, tip ledger.Tip) error {
	c.archive.farBehind = c.archive.farBehind || tip.Seq > c.System.Seq()+trimCommits
	return readUpTo(ctx, c.cfg.Store, tip, c.System.Seq(), c.System.Follow)
}

// Snapshot is a store.Snapshot. It folds the lines since the last mark afresh, so it needs
// no Core and no lock, and a commit never waits while a long queue of webhooks is encoded.
func Snapshot(ctx context.Context, from *store.Store, tip ledger.Tip) ([]byte, error) {
	var folded system.System
	if err := folded.Restore(from.State()); err != nil {
		return nil, err
	}
	if err := readUpTo(ctx, from, tip, folded.Seq(), folded.Follow); err != nil {
		return nil, err
	}
	return folded.Snapshot(), nil
}

// followRun sets aside a run that a later release wrote, so that the others can go on. It fails at one that
// is damaged: without its submit key, or what it means to its tree, no work could start safely.
func (c *Core) followRun(ctx context.Context, tip ledger.Tip) error {
	have, sound := c.Engine.Followed(tip.Run)
	if have == tip.Seq || !sound {
		return nil
	}
	err := readUpTo(ctx, c.cfg.Store, tip, have, func(lines [][]byte) error {
		c.Engine.Follow(tip.Run, lines)
		return nil
	})
	if errors.Is(err, pack.ErrNewer) {
		c.Engine.SetAside(tip.Run, err)
		return nil
	}
	if !errors.Is(err, ledger.ErrDamaged) {
		return err
	}
	if err := c.cfg.Store.CatchUp(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(c.cfg.Store.Live(), func(live ledger.Tip) bool { return live.Run == tip.Run }) {
		return fmt.Errorf("run %s ended, and may have been pruned, while it was being read", tip.Run)
	}
	return err
}

// readUpTo checks the last line against the tip, because no later line vouches for it.
func readUpTo(ctx context.Context, from *store.Store, tip ledger.Tip, after uint64, fold func(lines [][]byte) error) error {
	if after >= tip.Seq {
		return nil
	}
	for lines, err := range from.Read(ctx, tip.Run, after) {
		if err != nil {
			return err
		}
		lines = lines[:min(uint64(len(lines)), tip.Seq-after)]
		if after += uint64(len(lines)); after == tip.Seq && ledger.Digest(lines[len(lines)-1]) != tip.Hash {
			return fmt.Errorf("%w: the last line of %s was changed", ledger.ErrDamaged, tip.Run)
		}
		if err := fold(lines); err != nil || after == tip.Seq {
			return err
		}
	}
	return nil
}
