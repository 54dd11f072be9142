package core

import (
	"context"
	"errors"
	"fmt"

	"example.com/rostrum/ledger"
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
	if err := c.System.Restore(store.State()); err != nil {
		return err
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
	if c.System.Seq() == tip.Seq {
		return nil
	}
	return c.readUpTo(ctx, tip, c.System.Seq(), c.System.Follow)
}

// followRun sets a damaged run aside, so that the others can go on.
func (c *Core) followRun(ctx context.Context, tip ledger.Tip) error {
	have, sound := c.Engine.Followed(tip.Run)
	if have == tip.Seq || !sound {
		return nil
	}
	err := c.readUpTo(ctx, tip, have, func(lines [][]byte) error {
		c.Engine.Follow(tip.Run, lines)
		return nil
	})
	if errors.Is(err, ledger.ErrDamaged) {
		c.Engine.SetAside(tip.Run, err)
		return nil
	}
	return err
}

// readUpTo checks the last line against the tip, because no later line vouches for it.
func (c *Core) readUpTo(ctx context.Context, tip ledger.Tip, after uint64, fold func(lines [][]byte) error) error {
	for lines, err := range c.cfg.Store.Read(ctx, tip.Run, after) {
		if err != nil {
			return err
		}
		if after += uint64(len(lines)); after == tip.Seq && ledger.Digest(lines[len(lines)-1]) != tip.Hash {
			return fmt.Errorf("%w: the last line of %s was changed", ledger.ErrDamaged, tip.Run)
		}
		if err := fold(lines); err != nil {
			return err
		}
	}
	return nil
}
