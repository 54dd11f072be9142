// Package sdk runs the tests of the worker packages in python and typescript, so that `make test` covers them.
package sdk
