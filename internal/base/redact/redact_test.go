package redact

import (
	"encoding/base64"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
)

func TestWhatAVariableHoldsThatIsSecret(t *testing.T) {
	const made = "made-up-Zq81xLw4"
	for entry, want := range map[string][]string{
		"GITHUB_TOKEN=" + made + "\n":    {made},
		"PGPASSWORD=Zq81xLw4":            {"Zq81xLw4"},
		"npm_config__authToken=" + made:  {made},
		"MAIL_PASSWORD=qwzxkvbnmlpoiuyt": {"qwzxkvbnmlpoiuyt"},
		"SSH_KEY=/no/such/file":          {"/no/such/file"},
		"SHORT_KEY=Zq81xLw":              nil,
		"TOKEN_URL=" + made:              nil,
		"ROSTRUM_KEY=" + made:            nil,
		"DB_PASSWORD=postgres":           nil,
		"SSH_KEY=" + os.Args[0]:          nil,
		"SORT_KEY=created_at":            nil,
		"partition_key=customer_id":      nil,
		"DB_PASSWORD=created_at":         {"created_at"},
		"API_KEY=correct_horse_ox":       {"correct_horse_ox"},
		"API_KEY=sk_live_42":             {"sk_live_42"},

		"DATABASE_URL=postgres://app:" + made + "@db/app":       {made},
		"DATABASE_URL=postgres://app:made%40up-42@db/app":       {"made%40up-42", "made@up-42"},
		"DATABASE_URL=postgres://app:made@up#42@db/app":         {"made@up#42"},
		"DATABASE_URL=postgres://app:s3cr3t@db/app":             {"app:s3cr3t"},
		"DATABASE_URL=postgres://postgres:postgres@db/app":      nil,
		"CACHES=redis://:" + made + "@a:1,redis://:other-42@b":  {made, "other-42"},
		"JDBC=jdbc:mysql://db/app?user=app&password=" + made:    {made},
		"ORIGIN=https://made_up_Zq81xLw40TbN7@host/app.git":     {"made_up_Zq81xLw40TbN7"},
		"SITE=https://example.com/?sort_key=created_at":         nil,
		"DATABASE_URL=postgres://shop_app:shop_app@db/shop_app": nil,
		"DSN=app:pw-12345678@tcp(db:3306)/x":                    {"pw-12345678"},
		"DSN=mysql://app:pw-12345678@tcp(db:3306)/x":            {"pw-12345678"},
		"DSN=shop_app:shop_app@unix(/run/db)/x":                 nil,
		"SITE=https://example.com:8443/people/a@example.com":    nil,
	} {
		name, value, _ := strings.Cut(entry, "=")
		if got := SecretsIn(name, value); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}

func TestASecretIsFoundAndHiddenHoweverJSONSpellsIt(t *testing.T) {
	v := FromEnvironment([]string{"A_TOKEN=made/up\"é-42", "PIN=4711", "EMPTY=", "OTHER=left-alone-42"}, []string{"PIN", "EMPTY"})
	for _, c := range []struct{ raw, name, hidden string }{
		{`{"z":1.10,"a":"is made/up\"é-42"}`, "A_TOKEN", `{"z":1.10,"a":"is [secret]"}`},
		{`{"made\/up\"\u00e9-42":"\\"}`, "A_TOKEN", `{"[secret]":"\\"}`},
		{`[4711,"4711"]`, "PIN", `[4711,"[secret]"]`},
		{`["left-alone-42","\u00e9"]`, "", `["left-alone-42","\u00e9"]`},
	} {
		if name, hidden := v.HeldIn([]byte(c.raw)), v.Mask.HideJSON([]byte(c.raw)); name != c.name || string(hidden) != c.hidden {
			t.Errorf("%s: got %q and %s", c.raw, name, hidden)
		}
	}
}

func TestASecretIsFoundAndHiddenAsProgramsEncodeIt(t *testing.T) {
	v := FromEnvironment([]string{"A_TOKEN=made'up/Zq81"}, nil)
	m := v.Mask
	texts := []string{`'made'\''up/Zq81'`, "?k=made%27up%2FZq81"}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(user+"made'up/Zq81")))
	}
	for _, text := range texts {
		if left := strings.Replace(m.Hide(text), Placeholder, "", 1); len(left) > len(text)-14 {
			t.Errorf("%s became %s", text, m.Hide(text))
		}
		if v.HeldIn(jsonv.Must(text)) != "A_TOKEN" {
			t.Errorf("%s would be stored", text)
		}
	}
}

func TestWhatAllKeysShareIsNoSecret(t *testing.T) {
	const header, line, footer = "-----BEGIN OPENSSH PRIVATE KEY-----", "bWFkZSB1cCBmb3IgYSB0ZXN0", "-----END OPENSSH PRIVATE KEY-----"
	const pem = header + "\r\n" + line + "\r\n" + footer
	account := "{\n  \"type\": \"service_account\",\n  \"private_key\": " + string(jsonv.Must(pem)) +
		",\n  \"auth_provider_x509_cert_url\" : \"\",\n  \"id\": \"0123456789abcdef01234567\", \"password\": \"Zq81xLw4\"\n}"
	for secret, parts := range map[string][]string{pem: {line}, account: {pem, line, "0123456789abcdef01234567", "Zq81xLw4"}} {
		v := FromEnvironment([]string{"A_KEY=" + secret}, nil)
		for _, text := range []string{header, footer, `"type": "service_account",`, "auth_provider_x509_cert_url"} {
			if v.HeldIn(jsonv.Must(text)) != "" || v.Mask.Hide(text) != text {
				t.Errorf("%s is taken for a secret", text)
			}
		}
		for _, text := range append(parts, secret) {
			if v.HeldIn(jsonv.Must(text)) == "" || v.Mask.Hide(text) != Placeholder {
				t.Errorf("%s is not taken for a secret", text)
			}
		}
	}
}

const key = "first line\r\n  \"second\" line\nend"

func TestLinesOfASecretAreHidden(t *testing.T) {
	m := New([]string{key, "", "padded-key\n"})
	for text, want := range map[string]string{
		"<" + key + ">": "<[secret]>",
		"f:1:first line\nf:2:  \"second\" line\n": "f:1:[secret]\nf:2:  [secret]\n",
		`{"a":"\"second\" line"}`:                 `{"a":"[secret]"}`,
		"padded-key, the end":                     "[secret], the end",
	} {
		if got := m.Hide(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAStreamIsHiddenAsTheWholeWouldBe(t *testing.T) {
	m := New([]string{key, "abcab", "x"})
	const text = "so " + key + ", first line\r\n abcabd x ab."
	for size := 1; size < len(text); size++ {
		got, stream := "", Stream{Mask: m}
		for at := 0; at < len(text); at += size {
			got += string(stream.Next([]byte(text[at:min(at+size, len(text))])))
		}
		got += string(stream.Rest())
		if want := "so [secret], [secret]\r\n [secret]d [secret] ab."; got != want {
			t.Errorf("in pieces of %d: got %q, want %q", size, got, want)
		}
	}
}
