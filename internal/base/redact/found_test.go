package redact

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
)

func TestNamesOfEnvFiles(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env a/.env.local .env.production prod.env .envrc .envrc.local .env-test .env.bak .env~ PROD.ENV",
		false: "env .environment .env.example .env.local.sample example.env env.go vite.env.d.ts .env/bin/python",
	} {
		for name := range strings.FieldsSeq(names) {
			if isEnvFile(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

func TestEnvFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(dir+"/server-1.key", nil, 0o600))
	// What is to be masked stands between « and ».
	for _, file := range []string{
		"PORT=8080\nHOST=db-1.example.com\nA_KEY=«value-0001»",
		"\uFEFFA_KEY=«value-0001»\r\nB_TOKEN=«value-0002»\r\n",
		"export A_KEY=\"«value 0001»\" # it's \"live\"\n  export B_KEY = '«value#0002»'\nC_KEY=`«value-0003»`",
		"A_KEY=«value#x=0001» # live\n# B_KEY=«value-0002»\n#C_KEY=«value-0003»\nD_KEY= # fill-this-in-1",
		"export PORT=1 A_KEY=«value-0001» B_KEY=«value-0002»\ndb_password: «value-0003»",
		"A_KEY=\"«line-0001\nline-0002»\"\nPORT=8080",
		`A_KEY="«val\"ue-0001»"`,
		"what is this\nA_KEY=\"«value-0001»\nPORT=80808080\nB_KEY=\"«value-0002»\"\n=\nC_KEY=«value-0003»",
		"DATABASE_URL=postgres://app:«value-0001»@db/app\nB_URL=postgres://app:${DB_PASSWORD}@db/app",
		"A_KEY=short\nDB_PASSWORD=postgres\nTLS_KEY=server-1.key\nB_KEY=${OTHER_KEY}\nC_KEY=$(pass show c)",
		"A_KEY=«$uper-0001»\nB_KEY=«caf\xe9-0001»",
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(file)
		want := regexp.MustCompile(`«[^»]*»`).ReplaceAllLiteralString(file, Placeholder)
		var f Found
		f.Search(dir+"/.env", text)
		if got := f.Hide(strings.ToValidUTF8(text, "\uFFFD")); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}

	var f Found
	wide := strings.Join(strings.Split("A_KEY=value-0001\r\n", ""), "\x00") + "\x00"
	f.Search(".env", "\xff\xfe"+wide)
	f.Search("notes", "B_KEY=value-0002")
	if got := f.Hide("value-0001 value-0002 " + strings.ReplaceAll(wide, "\x00", "\uFFFD")); strings.Count(got, Placeholder) != 2 || !strings.Contains(got, "value-0002") {
		t.Errorf("got %q", got)
	}
}

func TestEnvFilesThatWereNotSearched(t *testing.T) {
	var f Found
	f.Search(".env", "A_KEY=value-0001-0002-0003")
	for _, c := range [][3]string{
		{"git show HEAD:.env", "PORT=80808080\nA_KEY=older-0001\n", "PORT=80808080\nA_KEY=[secret]\n"},
		{"git diff", "--- a/.env\n+++ b/.env\n-A_KEY=older-0001\n+A_KEY=value-0001-0002-0003\n", "--- a/.env\n+++ b/.env\n-A_KEY=[secret]\n+A_KEY=[secret]\n"},
		{"head -c 16 .env", "A_KEY=value-0001", "A_KEY=[secret]"},
		{"tail -c 10 .env", "0002-0003\n", "[secret]\n"},
		{"cat .env.example", "A_KEY=put-yours-here", "A_KEY=put-yours-here"},
		{"cat .env a.py", "A_KEY = environ['A_KEY']", "A_KEY = environ['A_KEY']"},
	} {
		if got := f.HideAssignments(c[0], c[1]); got != c[2] {
			t.Errorf("%s: got %q", c[0], got)
		}
	}
}

// keyPair returns both halves in PEM, and the lines of the private one's base64.
func keyPair(t *testing.T) (private, public string, lines []string) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	expect.NoError(t, err)
	private = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	public = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&key.PublicKey)}))
	lines = strings.Split(private, "\n")
	return private, public, lines[1 : len(lines)-2]
}

func TestPrivateKeys(t *testing.T) {
	key, public, lines := keyPair(t)
	body := strings.Join(lines, "\n") + "\n"
	each := func(format string) (text string) {
		for i, line := range strings.Split(strings.TrimSpace(key), "\n") {
			text += fmt.Sprintf(format, i+1, line)
		}
		return text
	}
	hidden := func(what, got string) {
		t.Helper()
		for _, line := range lines {
			if len(line) > 10 && strings.Contains(got, line[2:10]) {
				t.Errorf("%s: got %s", what, got)
				return
			}
		}
	}
	for form, text := range map[string]string{
		"PEM": key, "CRLF": strings.ReplaceAll(key, "\n", "\r\n"),
		"encrypted":    strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n", 1),
		"OpenSSH":      strings.ReplaceAll(key, "RSA PRIVATE", "OPENSSH PRIVATE"),
		"PGP":          "-----BEGIN PGP PRIVATE KEY BLOCK-----\nComment: Ann <ann@example.com>\n\n" + body + "=AbCd\n-----END PGP PRIVATE KEY BLOCK-----\n",
		"SSH2":         "---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\nComment: \"a\"\n" + body + "---- END SSH2 ENCRYPTED PRIVATE KEY ----\n",
		"PuTTY":        "PuTTY-User-Key-File-3: ssh-rsa\nPublic-Lines: 0\nPrivate-Lines: 13\n" + body + "Private-MAC: 00ff\n",
		"JSON":         `{"private_key": ` + string(jsonv.Must(key)) + `, "id": 1}`,
		"JSON in JSON": string(jsonv.Must(string(jsonv.Must(key)))),
		"spaces":       strings.ReplaceAll(key, "\n", " "), "one line": strings.ReplaceAll(key, "\n", ""),
		"YAML": "key: |\n" + each("    %[2]s\n"), "added": each("+%[2]s\n"), "removed": each("-%[2]s\n"), "comment": each("// %[2]s\n"),
		"grep": each("a/b.pem:%d:%s\n"), "context": each("b.pem-%d-%s\n"), "cat -n": each("%6d\t%s\n"), "cat -A": each("%[2]s$\n"),
		"Go": each("\t\"%[2]s\\n\" +\n"), "Java": each("b.append(\"%[2]s\\n\");\n"),
		"head": key[:200], "tail": key[len(key)-200:],
	} {
		var f Found
		got := f.Hide(text)
		hidden(form, got)
		if again := f.Hide(got); again != got || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%s: got %s\nand then %s", form, got, again)
		}
		f.Search("any", text)
		if form != "head" && form != "tail" {
			hidden(form+", in part", f.Hide(lines[2]+"\n+"+lines[3]+"\nf:6:"+lines[4][:20]+`\n`+lines[5]))
		}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(key))
	if got := new(Found).Hide("tls.key: " + encoded); strings.TrimRight(got, "=") != "tls.key: "+Placeholder {
		t.Errorf("got %s", got)
	}

	var f Found
	f.Search(".env", "A_KEY=\""+key+"\"\nB_PUBLIC_KEY=\""+public+"\"\n")
	hidden("in a .env file", f.Hide(body))
	for _, text := range []string{
		public, "ecdsa-sha2-nistp256 " + lines[1] + " ann@example.com\n", "-----BEGIN CERTIFICATE-----\n" + body + "-----END CERTIFICATE-----\n",
		"if strings.HasPrefix(s, \"-----BEGIN RSA PRIVATE KEY-----\") {\n\treturn parseThePrivateKeyThatIsInTheOlderFormOfPKCS1(s)\n}\n",
		"const head = \"-----BEGIN PRIVATE KEY-----\"\nconst foot = \"-----END PRIVATE KEY-----\"\n",
		`pem = "-----BEGIN PRIVATE KEY-----\n" + base64EncodedBody + "\n-----END PRIVATE KEY-----"`,
		"It starts with `-----BEGIN PRIVATE KEY-----` and `-----END PRIVATE KEY-----` ends it.\nNext\n",
		"-----BEGIN PRIVATE KEY-----\n...\nYOUR_KEY_HERE\n-----END PRIVATE KEY-----\n",
		"-----BEGIN PRIVATE KEY-----\n0123456789abcdef0123456789abcdef01234567\n",
	} {
		if got := f.Hide(text); got != text {
			t.Errorf("got %s\nwant %s", got, text)
		}
	}
}

func FuzzFound(f *testing.F) {
	f.Add("A_KEY=\"value-0001\n-----BEGIN PRIVATE KEY-----\nAbCdEfGh12==\\n-----END PRIVATE KEY-----")
	f.Fuzz(func(t *testing.T, text string) {
		var found Found
		found.Search(".env", text)
		if got := found.HideAssignments(".env", strings.ToValidUTF8(text, "\uFFFD")); !strings.Contains(got, Placeholder) && got != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("got %q", got)
		}
	})
}
