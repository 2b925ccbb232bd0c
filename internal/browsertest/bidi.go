package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// A bidi is a WebDriver BiDi connection. It is not safe for concurrent use.
type bidi struct {
	conn *websocket.Conn
	sent int
	// exceptions are the pages' uncaught ones, which arrive between replies.
	exceptions []string
}

// call sends a command, and decodes its result into result unless that is nil.
func (b *bidi) call(ctx context.Context, method string, params object, result any) error {
	b.sent++
	if err := wsjson.Write(ctx, b.conn, object{"id": b.sent, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var m struct {
			Type, Error, Message string
			Result               json.RawMessage
			Params               struct{ Type, Text string }
		}
		if err := wsjson.Read(ctx, b.conn, &m); err != nil {
			return err
		}
		switch {
		case m.Type == "event":
			// Firefox logs a failed request to another origin in the same way, though the page catches it.
			if m.Params.Type == "javascript" && !strings.HasPrefix(m.Params.Text, "Cross-Origin Request Blocked") {
				b.exceptions = append(b.exceptions, m.Params.Text)
			}
		case m.Type == "error":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

// plain takes the type tags off a script's value.
func plain(remote any) any {
	value := remote.(object)["value"]
	if items, ok := value.([]any); ok && remote.(object)["type"] == "array" {
		for i, item := range items {
			items[i] = plain(item)
		}
	}
	return value
}
