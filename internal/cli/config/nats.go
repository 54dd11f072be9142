package config

import (
	"cmp"
	"crypto/tls"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/natsbus"
)

// Login is one account's credentials, in any of the ways that NATS has.
type Login struct{ user, password, token, creds, nkey setting }

// setting is a flag with a variable behind it. The variable is read late, so
// that --help never prints a secret as a default.
type setting struct{ flag, variable string }

func (s *setting) add(flags *pflag.FlagSet, name, variable, usage string) {
	s.variable = variable
	flags.StringVar(&s.flag, name, "", usage+" ($"+variable+")")
}

func (s *setting) get() string { return cmp.Or(s.flag, os.Getenv(s.variable)) }

// Add adds the flags as the nats command spells them, after a prefix.
func (l *Login) Add(flags *pflag.FlagSet, prefix, account string) {
	variable := "NATS_" + strings.ToUpper(strings.ReplaceAll(prefix, "-", "_"))
	l.user.add(flags, prefix+"user", variable+"USER", "the NATS `USER`"+account)
	l.password.add(flags, prefix+"password", variable+"PASSWORD", "its `PASSWORD`; other processes can see a flag, so prefer the variable")
	l.token.add(flags, prefix+"token", variable+"TOKEN", "a NATS `TOKEN`"+account)
	l.creds.add(flags, prefix+"creds", variable+"CREDS", "a NATS credentials `FILE`"+account)
	l.nkey.add(flags, prefix+"nkey", variable+"NKEY", "an NKey seed `FILE`"+account)
}

// Given reports whether there are any credentials.
func (l *Login) Given() bool {
	return cmp.Or(l.user.get(), l.password.get(), l.token.get(), l.creds.get(), l.nkey.get()) != ""
}

// Flagged reports whether any was given on the command line.
func (l *Login) Flagged() bool {
	return cmp.Or(l.user.flag, l.password.flag, l.token.flag, l.creds.flag, l.nkey.flag) != ""
}

func (l *Login) options() ([]nats.Option, error) {
	var options []nats.Option
	switch user, password := l.user.get(), l.password.get(); {
	case user != "" && password != "":
		options = append(options, nats.UserInfo(user, password))
	case user != "": // as with the nats command, a user alone is a token
		options = append(options, nats.Token(user))
	case password != "":
		return nil, cli.Refuse("there is a NATS password, but no user: give one with $%s", l.user.variable)
	}
	if token := l.token.get(); token != "" {
		options = append(options, nats.Token(token))
	}
	if creds := l.creds.get(); creds != "" {
		if _, err := os.Stat(creds); err != nil {
			return nil, cli.Refuse("the NATS credentials: %w", err)
		}
		options = append(options, nats.UserCredentials(creds))
	}
	if seed := l.nkey.get(); seed != "" {
		option, err := nats.NkeyOptionFromSeed(seed)
		if err != nil {
			return nil, cli.Refuse("the NKey in %s: %w", seed, err)
		}
		options = append(options, option)
	}
	return options, nil
}

// BusFlags say how to reach an external bus.
type BusFlags struct {
	Login
	url, namespace, cert, key, ca setting
	tlsFirst                      bool
}

// Add adds the flags.
func (f *BusFlags) Add(flags *pflag.FlagSet) {
	f.url.add(flags, "nats", "ROSTRUM_NATS", "the `URLS` of a NATS server or cluster, separated by commas")
	f.namespace.add(flags, "namespace", "ROSTRUM_NAMESPACE", "the `NAME` that keeps this installation apart from others on it")
	f.Login.Add(flags, "", "")
	f.cert.add(flags, "tlscert", "NATS_CERT", "a client certificate `FILE` for NATS")
	f.key.add(flags, "tlskey", "NATS_KEY", "its private key's `FILE`")
	f.ca.add(flags, "tlsca", "NATS_CA", "the `FILE` of the authority that signed NATS's certificate")
	flags.BoolVar(&f.tlsFirst, "tlsfirst", false, "shake hands for TLS before NATS's greeting")
}

// URL is empty if no external bus is named.
func (f *BusFlags) URL() string { return f.url.get() }

// Flagged reports whether any was given on the command line, and not just left in the environment.
func (f *BusFlags) Flagged() bool {
	return f.Login.Flagged() || cmp.Or(f.namespace.flag, f.cert.flag, f.key.flag, f.ca.flag) != "" || f.tlsFirst
}

// Trust returns the TLS settings that trust --tlsca, or nil if that is not given.
func (f *BusFlags) Trust() *tls.Config {
	trust, _ := tlsconfig.Trusting(f.ca.get()) // Config reports a bad file
	return trust
}

// Config says how to connect to the account of the given login.
func (f *BusFlags) Config(login *Login, allowCleartext bool) (natsbus.Config, error) {
	cfg := natsbus.Config{URL: f.URL(), Namespace: bus.Namespace(f.namespace.get()), AllowCleartext: allowCleartext}
	if err := wire.CheckName("namespace", cfg.Namespace.String()); err != nil {
		return cfg, cli.Refuse("%w", err)
	}
	var err error
	cfg.Options, err = login.options()
	if err != nil {
		return cfg, err
	}
	if ca := f.ca.get(); ca != "" {
		if _, err := tlsconfig.Trusting(ca); err != nil {
			return cfg, cli.Refuse("--tlsca: %w", err)
		}
		cfg.Options = append(cfg.Options, nats.RootCAs(ca))
	}
	if cert, key := f.cert.get(), f.key.get(); cert != "" || key != "" {
		if _, err := tls.LoadX509KeyPair(cert, key); err != nil {
			return cfg, cli.Refuse("--tlscert and --tlskey must name a certificate and its key: %w", err)
		}
		cfg.Options = append(cfg.Options, nats.ClientCert(cert, key))
	}
	if f.tlsFirst {
		cfg.Options = append(cfg.Options, nats.TLSHandshakeFirst())
	}
	return cfg, nil
}

// AddCleartextFlag adds the flag that lets traffic leave the machine unencrypted.
func AddCleartextFlag(flags *pflag.FlagSet, allow *bool) {
	flags.BoolVar(allow, "allow-cleartext", false, "allow connections without TLS beyond loopback ($ROSTRUM_ALLOW_CLEARTEXT)")
}

// Join points an executor at an external bus.
func Join(cfg *executor.Config, to natsbus.Config) {
	cfg.Bus = bus.Config{URL: to.URL, Namespace: to.Namespace, AllowCleartext: to.AllowCleartext}
	cfg.NATS = to.Options
}
