// Package entry is the first thing that a confined process runs. Go can run
// nothing between fork and exec, so the program starts itself again, and this
// package's init confines that copy and replaces it with the command.
//
// It imports only syscall, so it is initialised before any package that uses os:
// nothing else of the program runs, and a start costs a few milliseconds.
package entry
