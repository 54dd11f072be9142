package plan

import (
	"errors"
	"fmt"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// maxKey is in characters.
const maxKey = 500

// Concurrency bounds how many runs and steps, of any plan, hold a key at once.
type Concurrency struct {
	Key *Template `json:"key"`
	// Limit is at least 1.
	Limit int `json:"limit"`
	// Cancel has a new run cancel the older holders and waiters. Only a root's plan has it.
	Cancel bool `json:"cancel,omitempty"`
}

// Name evaluates the key. Space around it is dropped, or a stray line ending would let two runs in at once.
func (c *Concurrency) Name(scope Scope) (string, error) {
	text, err := c.Key.scalar(scope)
	if err != nil {
		return "", fmt.Errorf("concurrency.key: %w", err)
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New("concurrency.key is empty; give it some text, as in deploy or deploy-${{ inputs.target }}")
	case isLonger(text, maxKey):
		return "", fmt.Errorf("concurrency.key is longer than the limit of %d characters: %s", maxKey, document.Quote(text))
	}
	return strings.Clone(text), nil // which may be a small part of a large value
}

// key is nil if c is.
func (c *Concurrency) key() *Template {
	if c == nil {
		return nil
	}
	return c.Key
}

// readConcurrency reads a step's, or a plan's if the key sees only inputs.
func (p *parser) readConcurrency(n *document.Node, at templateField) *Concurrency {
	ofPlan := at.sees == seesInputs
	switch {
	case n.Unset():
		return nil
	case n.Kind == document.Number:
		parallel := "to cap the items of for_each, use parallel"
		if ofPlan {
			parallel = "to cap the steps of one run, use parallel under limits"
		}
		p.Fault(n, "concurrency must be a map such as {key: deploy, limit: %s}, which all runs share; %s", document.Shorten(n.Text, 20), parallel)
		return nil
	case n.Kind == document.String:
		p.Fault(n, "concurrency must be a map; write concurrency: {key: %s}", document.Quote(n.Text))
		return nil
	case !p.Fields(n, "concurrency", concurrencyKeys):
		return nil
	}
	c := &Concurrency{Limit: p.Count(n.Get("limit"), "concurrency.limit", 1, 1), Cancel: p.Bool(n.Get("cancel"), "concurrency.cancel")}
	switch {
	case c.Cancel && !ofPlan:
		p.Fault(n.Get("cancel"), "concurrency.cancel cancels whole runs, so it goes in the plan's concurrency, not a step's")
	case c.Cancel && p.isChild:
		p.Fault(n.Get("cancel"), "a child plan can't cancel other runs; leave out concurrency.cancel, or move it to the top plan")
	}
	key := n.Get("key")
	if key.Unset() {
		if !misspells(n, concurrencyKeys) {
			p.Fault(n, "concurrency needs a key, the name of what is shared, as in {key: deploy}")
		}
		return nil
	}
	at.field, at.want = "concurrency.key", scalarType
	c.Key = p.lineTemplate(key, at)
	if _, fixed := c.Key.fixedText(); fixed && key.Kind < document.List {
		if _, err := c.Name(Scope{}); err != nil {
			p.Fault(key, "%v", err)
		}
	}
	return c
}
