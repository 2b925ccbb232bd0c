package dibs

import (
	"cmp"
	"context"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/job/rekey"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

const (
	// DefaultSpace is the space that every database has.
	DefaultSpace = "default"
	// MaxScopeBytes bounds a scope's id. An id is any other text that is not empty, and is compared byte for byte.
	MaxScopeBytes = 256

	// tidyPatience is how long to wait for another process that is removing old rows.
	tidyPatience = time.Hour
)

// Space is a set of names with its own rules, such as usernames or slugs, or one tenant's scope within such a set.
// Nothing crosses from one to another. Get one from [Registry.In]. It is a small value, safe for concurrent use.
//
// Its operations are ErrNoSpace if there is no such space. They are ErrInvalid if a scoped space is given no scope, or
// another is given one; but Forget and Names then cover all scopes, and the operations on rules need none.
type Space struct {
	r           *Registry
	name, scope string
}

// In returns a space, or a scope of one. The empty space is the default, and the empty scope is none. A scope needs no
// creation.
func (r *Registry) In(space, scope string) Space { return Space{r, cmp.Or(space, DefaultSpace), scope} }

// SpaceInfo describes a space.
type SpaceInfo struct {
	Name   string `json:"name"`
	Scoped bool   `json:"scoped"`
	Public bool   `json:"public"` // anybody may check its names over HTTP
}

func infoOf(s *catalog.Space) SpaceInfo { return SpaceInfo{s.Name, s.Scoped, s.Public} }

// Info describes the space, from memory where it can.
func (s Space) Info(ctx context.Context) (info SpaceInfo, err error) {
	err = s.r.withView(ctx, func(v *index.View) error {
		space, err := v.Catalog.Find(s.name)
		if err == nil {
			info = infoOf(space)
		}
		return err
	})
	return info, err
}

// Spaces lists the spaces, oldest first.
func (r *Registry) Spaces(ctx context.Context) (list []SpaceInfo, err error) {
	err = r.withView(ctx, func(v *index.View) error {
		for _, s := range v.Catalog.Spaces {
			list = append(list, infoOf(s))
		}
		return nil
	})
	return list, err
}

// SpaceOptions describe a new space.
type SpaceOptions struct {
	Rules   string       // as in Config
	RuleSet *names.Rules // likewise
	Scoped  bool
	Public  bool
}

// AddSpace adds an empty space. It may be repeated with the same options.
func (r *Registry) AddSpace(ctx context.Context, name string, o SpaceOptions) error {
	if err := catalog.CheckName(name); err != nil {
		return invalid("%v", err)
	}
	rules, err := loadRules(o.Rules, o.RuleSet)
	if err != nil {
		return invalid("%v", err)
	}
	return r.changeCatalog(ctx, func(_ *txn.Txn, c *catalog.Catalog) error {
		s := c.Space(name)
		switch {
		case s == nil && len(c.Spaces) >= catalog.MaxSpaces:
			return invalid("a database has at most %d spaces: give tenants scopes of one", catalog.MaxSpaces)
		case s == nil:
			c.Add(&catalog.Space{Name: name, Scoped: o.Scoped, Public: o.Public, Generation: c.NewGeneration(rules)})
			return nil
		}
		if same, _ := sameRules(s.Rules, o.Rules, o.RuleSet); !same || s.Scoped != o.Scoped || s.Public != o.Public {
			return invalid("the space %s exists already, with other settings", name)
		}
		return nil
	})
}

// SetPublic says whether anybody may check a space's names over HTTP.
func (r *Registry) SetPublic(ctx context.Context, name string, public bool) error {
	return r.changeCatalog(ctx, func(_ *txn.Txn, c *catalog.Catalog) error {
		s, err := c.Known(name)
		if err == nil {
			s.Public = public
		}
		return err
	})
}

// DropSpace removes a space, with all its names and their history. The space is gone in one commit; if this process
// dies after that, a running server removes the rows.
func (r *Registry) DropSpace(ctx context.Context, name string) error {
	err := r.changeCatalog(ctx, func(t *txn.Txn, c *catalog.Catalog) error {
		s, err := c.Known(name)
		switch {
		case err != nil:
			return err
		case name == DefaultSpace:
			return invalid("the default space cannot be dropped")
		case s.Attached:
			return invalid("a table is attached to the space %s: detach it first", name)
		}
		c.Drop(s)
		return write.DropSpace(t, name)
	})
	if err != nil {
		return err
	}
	defer r.forgot.Store(true)
	return public(ctx, rekey.Tidy(ctx, r.db, tidyPatience))
}

// Erase removes all of a scope's names, and their history, and counts the names. Nothing cools. A large scope takes
// several transactions: after a failure, repeat it. It refuses with ErrAttached.
func (s Space) Erase(ctx context.Context) (erased int64, err error) {
	if s.scope == "" {
		return 0, invalid("only a scope can be erased, and none is named")
	}
	err = s.r.run(ctx, func() error {
		if err := s.catchUpToErase(ctx, ""); err != nil {
			return err
		}
		defer s.r.forgot.Store(true)
		if erased, err = rekey.Erase(ctx, s.r.db, s.name, s.scope); err != nil {
			return err
		}
		return s.r.settle(ctx)
	})
	return erased, err
}
