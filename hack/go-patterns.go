// Prints seeded random patterns with what Go's regexp makes of them, for the tests of jobset_api::pattern:
//
//	go run hack/go-patterns.go 2000 >crates/api/src/pattern/go.jsonl
//
// The first line holds the texts. Each other line holds a pattern, and then null if Go refuses it, or else
// a 1 or a 0 for each text that it does or does not match.
package main

import (
	"encoding/json"
	"log"
	"math/rand"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var texts = []string{
	"", "a", "b", "A", "ab", "aab", "ba", "a b", "a\nb", "a\r\n", "1", "٣", "é", "É", "K", "\u212a", "ſ", "α", "_",
	"-", "]", "[", "{1}", "a{", "&", "<a>", ":", "^", "\\", "\v", "\x00", "😀",
}

var pieces = strings.Fields(`
	a a a b b A k s é É 1 0 _ - - , : & && ~~ -- < > # . . ^ ^ $ $ | | * + ? ? ( ( ) ) ) [ [ [^ ] ] ] { }
	{0} {1} {2} {1,} {,1} {0,2} {2,1} (?: (?i) (?i: (?-i) (?s) (?m) (?U) (?P<n> (?<n> (a|b) (a*) [a-k] [^a]
	\ \\ \d \D \s \S \w \W \b \B \A \z \Z \Q \E \n \v \a \e \0 \1 \12 \141 \x \x61 \x{e9} \x{1F600} \x{D800}
	\- \] \< \_ \pL \PL \pN \p{Lu} \p{^Ll} \P{^Greek} \p{Any} \p{ASCII} \p{Assigned} \p{Letter} \p{LC} \p{Cn}
	[:alpha:] [:^lower:] [:word:] [[:upper:]] [[:^space:]] [[:punct:]] [^\W] [^\PL] [\s\S]`)

func main() {
	count, err := strconv.Atoi(strings.Join(os.Args[1:], " "))
	if err != nil {
		log.Fatal("usage: go run hack/go-patterns.go COUNT")
	}
	out, random := json.NewEncoder(os.Stdout), rand.New(rand.NewSource(1))
	out.SetEscapeHTML(false)
	out.Encode(texts)
	for range count {
		pattern := ""
		for range 1 + random.Intn(5) {
			pattern += pieces[random.Intn(len(pieces))]
		}
		var verdict any
		if compiled, err := regexp.Compile(pattern); err == nil {
			matches := ""
			for _, text := range texts {
				matches += map[bool]string{true: "1", false: "0"}[compiled.MatchString(text)]
			}
			verdict = matches
		}
		out.Encode([]any{pattern, verdict})
	}
}
