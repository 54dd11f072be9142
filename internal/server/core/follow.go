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
	lines, err := c.linesUpTo(ctx, tip, c.System.Seq())
	if err != nil {
		return err
	}
	return c.System.Follow(lines)
}

// followRun sets a damaged run aside, so that the others can go on.
func (c *Core) followRun(ctx context.Context, tip ledger.Tip) error {
	have, sound := c.Engine.Followed(tip.Run)
	if have == tip.Seq || !sound {
		return nil
	}
	lines, err := c.linesUpTo(ctx, tip, have)
	switch {
	case errors.Is(err, ledger.ErrDamaged):
		c.Engine.SetAside(tip.Run, err)
	case err != nil:
		return err
	default:
		c.Engine.Follow(tip.Run, lines)
	}
	return nil
}

// linesUpTo checks the last line against the tip, because no later line vouches for it.
func (c *Core) linesUpTo(ctx context.Context, tip ledger.Tip, after uint64) ([][]byte, error) {
	lines, err := c.cfg.Store.Lines(ctx, tip.Run, after)
	if err == nil && ledger.Digest(lines[len(lines)-1]) != tip.Hash {
		err = fmt.Errorf("%w: the last line of %s was changed", ledger.ErrDamaged, tip.Run)
	}
	return lines, err
}
