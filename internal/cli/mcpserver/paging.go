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

func pageOf(text string, offset int) (page, error) {
	return pageAt(text[min(offset, len(text)):], offset, len(text))
}

// pageAt returns the page at an offset of a text, of which it is given the part from there. It never splits a character.
func pageAt(part string, offset, total int) (page, error) {
	if offset > total {
		return page{}, fmt.Errorf("offset %d is past the end: there are %d bytes", offset, total)
	}
	boundary := func(i int) int {
		for i < len(part) && !utf8.RuneStart(part[i]) {
			i++
		}
		return min(i, len(part))
	}
	start, end := boundary(0), boundary(pageBytes)
	return page{Text: part[start:end], Offset: offset + start, NextOffset: nextOffset(offset+start, end-start, total), TotalBytes: total}, nil
}
