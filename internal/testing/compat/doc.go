// Package compat has no code. Its tests hold Rostrum to its two promises: a
// program written against a release keeps working, and data stored by a release
// opens, whole, in every later one.
//
// testdata/programs holds the Go programs of each release's manual and examples, which
// must compile against today's code. testdata/records lists the commands, routes, keys
// and events that users may depend on, a line for each. After adding one, run
//
//	go test ./internal/testing/compat -rewrite
//
// which never drops a line. testdata/format-N is a sample of stored data, written
// once by the first release of format N, with
//
//	go test ./internal/testing/compat -run TestWriteSample -write-sample
package compat
