package store

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// digestBytes makes it as good as impossible that two labels are taken for one.
const digestBytes = 8

// labelDigest is stored, so it can never change. No label's key is empty, so a name takes that one.
func labelDigest(key, value string) string {
	sum := sha256.Sum256(append(binary.AppendUvarint(nil, uint64(len(key))), key+value...))
	return string(sum[:digestBytes])
}

func nameDigest(name string) string { return labelDigest("", name) }

func labelDigests(labels map[string]string) (digests []string) {
	for key, value := range labels {
		digests = append(digests, labelDigest(key, value))
	}
	slices.Sort(digests)
	return digests
}

// filter is a Bloom filter of the names and labels in a page. An empty one rules nothing out.
type filter []byte

// With these, a page that lacks a label is read all the same about once in 300 times. probes is stored, in effect.
const (
	bitsEach = 12
	probes   = 8
)

func filterOf(listings []Listing) filter {
	digests, names := map[string]bool{}, map[string]bool{}
	for _, l := range listings {
		names[l.Name] = true
		for i := 0; i+digestBytes <= len(l.Labels); i += digestBytes {
			digests[l.Labels[i:i+digestBytes]] = true
		}
	}
	for name := range names {
		digests[nameDigest(name)] = true
	}
	f := make(filter, 8+len(digests)*bitsEach/8)
	for digest := range digests {
		for _, bit := range f.bits(digest) {
			f[bit/8] |= 1 << (bit % 8)
		}
	}
	return f
}

func (f filter) bits(digest string) (bits [probes]uint64) {
	state := binary.BigEndian.Uint64([]byte(digest))
	for i := range bits {
		state = state*6364136223846793005 + 1442695040888963407 // Knuth's generator
		bits[i] = (state >> 32) % uint64(8*len(f))
	}
	return bits
}

func (f filter) mayHave(digests []string) bool {
	if len(f) == 0 {
		return true
	}
	for _, digest := range digests {
		for _, bit := range f.bits(digest) {
			if f[bit/8]&(1<<(bit%8)) == 0 {
				return false
			}
		}
	}
	return true
}
