package keys

import (
	"fmt"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestPublicKeyIsReadInEveryForm(t *testing.T) {
	private := Generate()
	key, err := ParsePrivate(private)
	expect.NoError(t, err)
	utf16 := []byte{0xff, 0xfe}
	for _, c := range EncodePublic(key) {
		utf16 = append(utf16, c, 0)
	}
	for _, form := range [][]byte{private, utf16, append([]byte("\ufeff"), private...), EncodePublic(key), fmt.Appendf(nil, "%x\r\n", key.Public())} {
		if got, err := ParsePublic(form); err != nil || !got.Equal(key.Public()) {
			t.Errorf("ParsePublic(%q) = %x, %v", form, got, err)
		}
	}
	if _, err := ParsePrivate(EncodePublic(key)); err == nil {
		t.Error("a public key passed for a private one")
	}
}

func TestWhatIsNoKeyIsRefused(t *testing.T) {
	for _, text := range []string{"", "abcd", "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"} {
		if _, err := ParsePublic([]byte(text)); err == nil {
			t.Errorf("ParsePublic accepted %q", text)
		}
	}
}
