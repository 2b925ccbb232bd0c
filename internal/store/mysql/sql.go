package mysql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
)

// Several statements travel together only as text, so values are written into it. Bytes are written in hexadecimal,
// which means the same under every sql_mode and character set, and holds nothing that could end a literal.

// code is SQL that bind leaves as it is.
type code string

// bind puts a literal in the place of each question mark. A slice becomes a list.
func bind(query string, args ...any) string { return string(appendBound(nil, query, args...)) }

func appendBound(b []byte, query string, args ...any) []byte {
	for _, arg := range args {
		before, after, _ := strings.Cut(query, "?")
		b, query = append(b, before...), after
		switch v := arg.(type) {
		case code:
			b = append(b, v...)
		case string:
			b = appendText(b, v)
		case int:
			b = appendInt(b, int64(v))
		case int64:
			b = appendInt(b, v)
		case ledger.Time:
			b = appendInt(b, int64(v))
		case bool:
			b = strconv.AppendBool(b, v)
		case []string:
			b = appendList(b, v, appendText)
		case []int64:
			b = appendList(b, v, appendInt)
		default:
			panic("mysql: a value of a type that has no literal")
		}
	}
	return append(b, query...)
}

func appendInt(b []byte, n int64) []byte { return strconv.AppendInt(b, n, 10) }

func appendText(b []byte, s string) []byte {
	return append(hex.AppendEncode(append(b, "x'"...), []byte(s)), '\'')
}

func appendList[T any](b []byte, list []T, each func([]byte, T) []byte) []byte {
	for i, v := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = each(b, v)
	}
	return b
}

// require is a statement that fails with outOfRange unless a condition holds, and so stops those that follow it.
// MySQL has no IF outside stored programs.
func require(condition string) string {
	return "SET @required = 9223372036854775807 + ((" + condition + ") IS NOT TRUE)"
}

// limited is the clause for a limit, of which zero means none, in no order.
func limited(order string, limit int) string {
	if limit == 0 {
		return ""
	}
	return fmt.Sprint(" ORDER BY ", order, " LIMIT ", limit)
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
