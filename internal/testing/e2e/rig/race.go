//go:build race

package rig

func init() { buildFlags = append(buildFlags, "-race") }
