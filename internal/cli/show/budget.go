package show

import (
	"math"
	"strconv"
	"strings"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Dollars has cents, and up to four places where those matter. A smaller cost has as many as it takes not to look like nothing.
func Dollars(usd float64) string {
	const roundingError = 1e-9 // of sums of prices
	places := 4
	if usd >= roundingError {
		places = max(places, 1-int(math.Floor(math.Log10(usd))))
	}
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(usd, 'f', places, 64), ".")
	return "$" + whole + "." + fraction[:max(2, len(strings.TrimRight(fraction, "0")))]
}

// Budget puts a budget's terms into words.
func Budget(b ledger.PeriodBudget) string {
	var caps []string
	if b.Tokens > 0 {
		caps = append(caps, strconv.FormatInt(b.Tokens, 10)+" tokens")
	}
	if b.USD > 0 {
		caps = append(caps, Dollars(b.USD))
	}
	text := strings.Join(caps, " and ") + " a " + string(b.Per)
	if b.Zone != "" {
		text += " in " + b.Zone
	}
	if len(b.Labels) == 0 {
		return text + ", for every run"
	}
	return text + ", for runs with " + strings.Join(runs.LabelTexts(b.Labels), " and ")
}

// budgetDetail is Detail for the events about budgets.
func budgetDetail(e *ledger.Event) string {
	switch d := e.Data; {
	case d.Spending != nil:
		var total ledger.Amount
		for _, s := range d.Spending.Spent {
			total = total.Plus(s.Amount)
		}
		text := strings.TrimSuffix(strconv.FormatInt(total.Tokens, 10)+" tokens and "+Dollars(total.USD), " and $0.00")
		if d.Name == "" { // a salvage's
			return text
		}
		return text + " of run " + d.Name
	case e.Type == ledger.BudgetSet && d.Budget != nil:
		return d.Budget.Name + " to " + Budget(*d.Budget)
	case !d.Due.IsZero():
		return d.Name + ", whose period ends in " + Duration(d.Due.Sub(e.Time))
	}
	return e.Data.Name
}
