// Package chaos has only tests. They put a cluster of real processes through
// kills, pauses and broken connections under load, audit every ledger against
// records kept outside it, and time takeovers. `make chaos` runs them.
package chaos
