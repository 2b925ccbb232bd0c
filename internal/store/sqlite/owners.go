package sqlite

import "github.com/dibs/dibs/internal/store"

func (v *view) Owners(fn func(store.Link) error) error {
	var l store.Link
	return v.each("SELECT id, key FROM dibs_owners", nil, []any{&l.From, &l.To}, func() error {
		if err := v.ctx.Err(); err != nil {
			return err
		}
		return fn(l)
	})
}
