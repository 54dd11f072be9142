package workspace

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// maxBundle is about the most that a server takes.
const maxBundle = 64 << 20

var errTooLarge = errors.New("over the limit of 64 MiB, compressed")

// shallowRef names, in a bundle, a commit that comes without its history.
const shallowRef = "refs/rostrum/shallow"

// toleratedFaults are the faults that fsck may pass: those of old but honest commits,
// and those of .gitmodules and .gitattributes, which nothing here obeys.
var toleratedFaults = strings.Join([]string{
	"zeroPaddedFilemode", "badFilemode", "badTimezone", "badDate", "zeroPaddedDate", "badEmail", "badName", "missingEmail",
	"missingSpaceBeforeDate", "missingSpaceBeforeEmail", "missingNameBeforeEmail",
	"gitmodulesName", "gitmodulesPath", "gitmodulesUrl", "gitmodulesUpdate", "gitmodulesBlob", "gitmodulesLarge",
	"gitattributesLineLength", "gitattributesLarge", "gitattributesBlob",
}, "=ignore,") + "=ignore"

// bundle is a git bundle of one commit.
type bundle struct {
	commit string
	// needs are commits that have bundles of their own, or the base.
	needs   []string
	shallow string
	pack    []byte
}

// cappedBuffer has no ReadFrom, by which a copy would get round the cap.
type cappedBuffer struct {
	data []byte
	over bool
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	c.over = c.over || len(c.data)+len(p) > maxBundle
	if c.over {
		return 0, errTooLarge
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

// encode packs what b's commit has and its needs lack. The header is written
// here because git bundle allows neither a shallow commit nor a need that is no ancestor.
func (g git) encode(ctx context.Context, b bundle) ([]byte, error) {
	header, revisions := "# v2 git bundle\n", b.commit+"\n"
	if len(b.commit) == 64 {
		header = "# v3 git bundle\n@object-format=sha256\n"
	}
	for _, need := range b.needs {
		header += "-" + need + " \n"
		revisions += "^" + need + "\n^" + need + "^{tree}\n"
	}
	header += b.commit + " refs/heads/work\n"
	if b.shallow != "" {
		header += b.shallow + " " + shallowRef + "\n"
	}
	out := &cappedBuffer{data: []byte(header + "\n")}
	err := g.stream(ctx, strings.NewReader(revisions), out, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "-q")
	if out.over {
		return nil, errTooLarge
	}
	return out.data, err
}

func decode(id string, data []byte) (*bundle, error) {
	header, pack, _ := bytes.Cut(data, []byte("\n\n"))
	lines := strings.Split(string(header), "\n")
	b, valid := &bundle{pack: pack}, len(pack) >= 12 && (lines[0] == "# v2 git bundle" || lines[0] == "# v3 git bundle")
	for _, line := range lines[1:] {
		word, ref, _ := strings.Cut(line, " ")
		switch named := strings.TrimPrefix(word, "-"); {
		case strings.HasPrefix(line, "@object-format="):
		case !commitID.MatchString(named):
			valid = false
		case named != word:
			b.needs = append(b.needs, named)
		case ref == shallowRef:
			b.shallow = named
		case named == id:
			b.commit = id
		}
	}
	if !valid || b.commit == "" {
		return nil, refuse("what the run has for commit %s is not a git bundle of it", id)
	}
	return b, nil
}

// unpack checks every object of a pack, and that all they refer to is there.
func (g git) unpack(ctx context.Context, pack []byte) error {
	args := []string{"index-pack", "--stdin", "--fix-thin", "--strict=" + toleratedFaults}
	if binary.BigEndian.Uint32(pack[8:]) < 100 { // hundreds of small packs would slow every command
		args = []string{"unpack-objects", "-q", "--strict=" + toleratedFaults}
	}
	if err := g.stream(ctx, bytes.NewReader(pack), nil, args...); err != nil {
		return fmt.Errorf("a bundle was not accepted: %w", err)
	}
	return nil
}
