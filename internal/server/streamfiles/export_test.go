package streamfiles

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dir is the folder of a kind of stream.
func Dir(store, kind string) string { return newStream(store, kind).dir }

// Split deals the records of a stream of one block out to about so many, as NATS does only every 8 MiB.
func Split(stream string, parts int) error {
	numbers, err := Blocks(stream)
	if err != nil || len(numbers) != 1 {
		return err
	}
	var whole Block
	if err := whole.Read(stream, numbers[0]); err != nil {
		return err
	}
	contents := make([][]byte, parts)
	whole.Walk(func(r Record) {
		i := r.Offset * parts / len(whole.Content)
		contents[i] = append(contents[i], whole.Content[r.Offset:r.Offset+r.Size]...)
	})
	number := numbers[0]
	for _, content := range contents {
		if content == nil {
			continue
		}
		part := Block{Path: blockPath(stream, number), hash: newHash(fmt.Sprintf("%s-%d", filepath.Base(stream), number))}
		for rest := content; len(rest) > 0; {
			size, subject := int(le.Uint32(rest)&^hasHeaders), int(le.Uint16(rest[20:]))
			data := rest[headSize+subject : size-sumSize]
			if le.Uint32(rest)&hasHeaders != 0 {
				data = data[4:]
			}
			le.PutUint64(rest[size-sumSize:], part.sum(rest, rest[headSize:headSize+subject], data))
			rest = rest[size:]
		}
		if err := os.WriteFile(part.Path, content, 0o600); err != nil {
			return err
		}
		number++
	}
	return os.RemoveAll(filepath.Join(stream, "msgs", "index.db"))
}
