package home

import "path/filepath"

// identity is what a directory keeps when it is renamed. It leaves out the device, whose number may change at any boot.
type identity struct {
	Inode uint64 `json:"inode,omitempty"`
	// An inode's number is used again, so its birth (in nanoseconds) or its handle must agree too. A file system may have neither.
	Birth  int64  `json:"birth,omitempty"`
	Handle string `json:"handle,omitempty"`
}

// reborn reports whether a birth or a handle tells the two apart.
func (a identity) reborn(b identity) bool {
	return a.Birth != 0 && b.Birth != 0 && a.Birth != b.Birth || a.Handle != "" && b.Handle != "" && a.Handle != b.Handle
}

// mayBe reports whether nothing tells the two apart.
func (a identity) mayBe(b identity) bool { return a.Inode == b.Inode && !a.reborn(b) }

// is reports whether the two are known to be one directory.
func (a identity) is(b identity) bool {
	return a.mayBe(b) && (a.Birth != 0 && b.Birth != 0 || a.Handle != "" && b.Handle != "")
}

// directory is what the system says of one now. It is zero for one that can't be examined.
type directory struct {
	identity
	device, mount uint64
	// These say that its file system never gives the same directory another inode, or another birth or handle.
	keepsInode, keepsBirth bool
	// layered says that a directory which comes from an image is born again when it is first changed.
	layered bool
}

// differsFrom reports whether d is known not to be the directory of its file system that had an identity.
func (d directory) differsFrom(old identity) bool {
	return d.keepsInode && d.Inode != old.Inode || d.keepsBirth && d.reborn(old)
}

// top returns the identity of the highest directory above path on its mount. That stands for the mount from one boot
// to the next. It is zero if path may have another identity then, though nobody has replaced it: if path is itself
// what is mounted, or is part of an image.
func (d directory) top(path string, examine func(string) directory) (top identity) {
	for up := filepath.Dir(path); up != path; path, up = up, filepath.Dir(up) {
		above := examine(up)
		if above.device != d.device || above.mount != d.mount {
			break
		}
		top = above.identity
	}
	if d.layered && d.Birth < top.Birth {
		return identity{}
	}
	return top
}
