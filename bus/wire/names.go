package wire

import (
	"fmt"
	"regexp"
)

var token = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// IsName reports whether name can stand in a subject as one token.
func IsName(name string) bool { return token.MatchString(name) }

// CheckName is IsName with an error, which calls the name what.
func CheckName(what, name string) error {
	if !IsName(name) {
		return fmt.Errorf("%s %.80q: use 1 to 64 letters, digits, - and _", what, name)
	}
	return nil
}
