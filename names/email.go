package names

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of RFC 5321 and RFC 1035, in bytes.
const (
	maxAddress   = 254
	maxLocalPart = 64
	maxLabel     = 63
)

// acePrefix starts the ASCII form of an international label.
const acePrefix = "xn--"

// plainDots replaces, in the domain, the full stop that Chinese and Japanese keyboards type.
func plainDots(address string) string {
	at := strings.LastIndexByte(address, '@') + 1
	if !strings.Contains(address[at:], "。") {
		return address
	}
	return address[:at] + strings.ReplaceAll(address[at:], "。", ".")
}

// unicodeDomain spells the domain of a folded address in Unicode, so that bücher.example and xn--bcher-kva.example share
// a key. Of IDNA it uses only Punycode, since the rest changes with the library's tables.
func unicodeDomain(address string) string {
	address = plainDots(address)
	at := strings.LastIndexByte(address, '@') + 1
	domain := address[at:]
	if !strings.Contains(domain, acePrefix) {
		return address
	}
	labels := strings.Split(domain, ".")
	for i, label := range labels {
		if !strings.HasPrefix(label, acePrefix) || len(label) > maxLabel {
			continue
		}
		// Versions of the library differ on malformed labels, so only one that encodes back to itself counts.
		decoded, err := idna.Punycode.ToUnicode(label)
		if back, _ := idna.Punycode.ToASCII(decoded); err == nil && back == label && fold(decoded) == decoded && !strings.Contains(decoded, "。") {
			labels[i] = decoded
		}
	}
	return address[:at] + strings.Join(labels, ".")
}

// addressViolation checks the shape of an address, in any letter case. Quoted local parts and IP addresses are
// refused, as most mail systems refuse them.
func addressViolation(address string) *Violation {
	local, domain, _ := strings.Cut(address, "@")
	switch {
	case local == "" || domain == "" || strings.Contains(domain, "@"):
		return badShape("email_shape", "An address has the form name@example.com.")
	case len(local) > maxLocalPart:
		return &Violation{Reason: TooLong, Rule: "email_local_too_long", Message: "The part before “@” is too long.", Limit: maxLocalPart}
	case local[0] == '.' || local[len(local)-1] == '.' || strings.Contains(local, ".."):
		return badShape("email_dots", "The part before “@” cannot start or end with a dot, or have two in a row.")
	}
	var err error
	if strings.Contains(domain, "--") && hasACEPrefix(domain) || !isASCII(domain) {
		domain, err = idna.Lookup.ToASCII(domain)
	}
	switch {
	case err != nil || !isHostName(domain):
		return badShape("email_domain", "The part after “@” must be a domain, such as example.com.")
	case len(local)+len("@")+len(domain) > maxAddress:
		return badLength(TooLong, "at most", maxAddress)
	}
	return nil
}

func hasACEPrefix(domain string) bool { return strings.Contains(strings.ToLower(domain), acePrefix) }

// isHostName reports whether domain has two or more labels of letters, digits and inner hyphens, the last not a number.
func isHostName(domain string) bool {
	labels, numeric := 0, false
	for label := range strings.SplitSeq(domain, ".") {
		if label == "" || len(label) > maxLabel || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
		labels++
		numeric = true
		for _, c := range []byte(label) {
			if c >= utf8.RuneSelf || c != '-' && !charOf(rune(c)).traits.has(isLetter|isDigit) {
				return false
			}
			numeric = numeric && '0' <= c && c <= '9'
		}
	}
	return labels > 1 && !numeric
}
