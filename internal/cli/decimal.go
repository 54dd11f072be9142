package cli

import (
	"errors"
	"strconv"
	"strings"
)

// Decimal is a flag's whole number, in base 10. pflag's own would read 010 as 8.
type Decimal int64

func (n *Decimal) String() string { return strconv.FormatInt(int64(*n), 10) }

// Type names the value in a command's help.
func (n *Decimal) Type() string { return "int64" }

// Set reads the flag's text, in which underscores may group the digits.
func (n *Decimal) Set(text string) error {
	parsed, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return errors.New("it takes a whole number, such as 500000")
	}
	*n = Decimal(parsed)
	return nil
}
