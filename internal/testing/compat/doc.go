// Package compat has no code. Its tests hold Rostrum to its two promises: a
// program written against a release keeps working, and data stored by a release
// opens, whole, in every later one.
//
// testdata/records lists what programs may depend on, a line for each thing. After
// adding to that, run
//
//	go test ./internal/testing/compat -rewrite
//
// which never drops a line. testdata/format-N is a sample of stored data, written
// once by the first release of format N, with
//
//	go test ./internal/testing/compat -run TestWriteSample -write-sample
package compat
