package handlers

import (
	"regexp"
	"strings"

	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/roles"
)

// bedrockName matches a name such as us.anthropic.claude-opus-4-6-v1. GovCloud's and
// an ARN don't match: the one has other prices, and the other may stand for any model.
var bedrockName = regexp.MustCompile(`^(?:[a-z]+\.)?anthropic\.(claude-.+?)(?:-v1(?::0)?)?$`)

// makersName is what the model's maker calls it, as the table of prices does.
func makersName(def roles.Model) string {
	if match := bedrockName.FindStringSubmatch(def.Model); match != nil {
		return match[1]
	}
	if def.API == "vertex" {
		return strings.Replace(def.Model, "@", "-", 1)
	}
	return def.Model
}

var openAIRegion = regexp.MustCompile(`^(mtls-)?[a-z]{2}\.api\.openai\.com$`)

// priceFactor says how def's prices compare with the list's, or that they can't be told from it.
// A cap on dollars rests on them, so a doubt is settled on the high side.
func priceFactor(def roles.Model, host string) (factor float64, known bool) {
	factor, unpriced := gateway.Surcharge(def.Body)
	if unpriced != "" || strings.HasPrefix(def.Region, "us-gov") || strings.Contains(host, ".us-gov-") {
		return 0, false
	}
	// Both makers charge a tenth more to keep their newer models' calls in one part of the world.
	if bedrockName.MatchString(def.Model) && !strings.HasPrefix(def.Model, "global.") ||
		def.API == "vertex" && def.Region != "" && def.Region != "global" ||
		openAIRegion.MatchString(host) {
		return 1.1, true
	}
	return factor, true
}
