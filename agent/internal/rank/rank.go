// Package rank orders texts by how well they match a query, with BM25. It keeps
// no index, so it suits texts that are few, or searched seldom.
package rank

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// BM25's usual k1 and b.
const (
	saturation   = 1.2
	lengthWeight = 0.75
)

// Best returns the indexes of the texts that have any of the query's words, best
// first, and the earlier of two that tie. English words match by their stems.
func Best(query string, texts []string) []int {
	stems := map[string]string{}
	stem := func(word string) string {
		s, known := stems[word]
		if !known {
			s = english.Stem(word, true)
			stems[word] = s
		}
		return s
	}
	queryWords := slices.Collect(words(query))
	if meaningful := slices.DeleteFunc(slices.Clone(queryWords), english.IsStopWord); len(meaningful) > 0 {
		queryWords = meaningful
	}
	// For each term, how often each text has it. A slice fixes the order of the sums.
	var postings []map[int]float64
	terms := map[string]map[int]float64{}
	for _, word := range queryWords {
		if term := stem(word); terms[term] == nil {
			terms[term] = map[int]float64{}
			postings = append(postings, terms[term])
		}
	}
	lengths, total := make([]float64, len(texts)), 0.0
	for i, text := range texts {
		for word := range words(text) {
			lengths[i]++
			if counts := terms[stem(word)]; counts != nil {
				counts[i]++
			}
		}
		total += lengths[i]
	}
	all, scores := float64(len(texts)), make([]float64, len(texts))
	var found []int
	for _, counts := range postings {
		textsWithTerm := float64(len(counts))
		rarity := math.Log(1 + (all-textsWithTerm+0.5)/(textsWithTerm+0.5))
		for i, count := range counts {
			if scores[i] == 0 {
				found = append(found, i)
			}
			scores[i] += rarity * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*lengths[i]*all/total))
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	return found
}

// words yields runs of letters and digits in lower case, and also the parts of
// one in camel case. In scripts without spaces, each character is a word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		isSeparator := func(c rune) bool { return !unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark) }
		for word := range strings.FieldsFuncSeq(text, isSeparator) {
			from, last := 0, rune(0)
			for i, c := range word {
				if i > 0 && (unicode.IsLower(last) && unicode.IsUpper(c) || unspaced(last) || unspaced(c)) {
					if !yield(strings.ToLower(word[from:i])) {
						return
					}
					from = i
				}
				last = c
			}
			if !yield(strings.ToLower(word[from:])) || from > 0 && !yield(strings.ToLower(word)) {
				return
			}
		}
	}
}

func unspaced(c rune) bool {
	return c > unicode.MaxLatin1 && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}
