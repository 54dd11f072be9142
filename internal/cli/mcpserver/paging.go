package mcpserver

import (
	"fmt"
	"unicode/utf8"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
)

// A result goes into a model's context, so it is measured in pages and not in megabytes.
const (
	pageBytes = 16 << 10
	lineBytes = 500
)

func shortLine(text string) string { return document.Shorten(text, lineBytes) }

// firstPage returns as many of the first items as make a page, and at least one.
func firstPage[T any](items []T) []T {
	size := 0
	for i, item := range items {
		size += len(jsonv.Must(item))
		if size > pageBytes && i > 0 {
			return items[:i]
		}
	}
	return append([]T{}, items...)
}

// nextOffset is where a list or a text goes on after a page of it, or 0 at its end.
func nextOffset(offset, shown, total int) int {
	if offset+shown < total {
		return offset + shown
	}
	return 0
}

// page is part of a text. Offsets count bytes.
type page struct {
	Text       string `json:"text"`
	Offset     int    `json:"offset"`
	NextOffset int    `json:"next_offset,omitempty"`
	TotalBytes int    `json:"total_bytes"`
}

// pageOf never splits a character.
func pageOf(text string, offset int) (page, error) {
	if offset > len(text) {
		return page{}, fmt.Errorf("offset %d is past the end: there are %d bytes", offset, len(text))
	}
	boundary := func(i int) int {
		for i < len(text) && !utf8.RuneStart(text[i]) {
			i++
		}
		return min(i, len(text))
	}
	start, end := boundary(offset), boundary(offset+pageBytes)
	return page{Text: text[start:end], Offset: start, NextOffset: nextOffset(start, end-start, len(text)), TotalBytes: len(text)}, nil
}
