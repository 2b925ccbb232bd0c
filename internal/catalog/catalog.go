// Package catalog describes a database's spaces and their rules, and says under which key a name is stored.
package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

const (
	// Record is the name under which a catalogue is stored.
	Record = "catalog"
	// Default is the space that every database has.
	Default = "default"
)

// ErrStaleKeys says that this program would give a space's names other keys than those stored.
var ErrStaleKeys = errors.New("the stored keys were made with other Unicode tables than this program has: " +
	"save the output of `dibs rules show` to a file, and run `dibs rules apply` with it")

// Catalog is a database's settings. One that was read is shared: Clone it before a change.
type Catalog struct {
	Epoch int64 `json:"-"` // the store's, as of the reading

	Lease          time.Duration // the shortest that a node takes
	Tickets        string        // the id of the table of tickets, if there is one
	TicketsApart   bool          // it is in another database
	Spaces         []*Space
	Retired        []Retired
	NextGeneration int64

	byName       map[string]*Space
	byGeneration map[int64]*Space
}

// Space is a set of names with its own rules.
type Space struct {
	Name           string
	Scoped, Public bool
	Attached       bool // a table of the application's feeds it
	Generation
	// Next is the generation that a change of rules is filling. Every write goes to both.
	Next *Generation
}

// Generation is one keying of a space's names. Its number starts each of their stored keys.
type Generation struct {
	ID         int64
	TOML       string
	KeyVersion string       // what the stored keys depend on
	Rules      *names.Rules `json:"-"`
	// Stale says that Rules do not give the stored keys. Nothing but a change of rules may then use the space.
	Stale bool `json:"-"`
}

// SetRules gives the generation rules. Only an empty one may get rules that make other keys.
func (g *Generation) SetRules(rules *names.Rules) {
	g.TOML, g.KeyVersion, g.Rules, g.Stale = string(rules.TOML()), rules.KeyVersion(), rules, false
}

// Retired is a generation whose rows are yet to be removed.
type Retired struct {
	Generation
	Heir string // the space that takes its history over; empty if that is dropped too
}

// First returns the catalogue of a new database.
func First(rules *names.Rules, lease time.Duration) *Catalog {
	c := &Catalog{Lease: lease}
	c.Spaces = []*Space{{Name: Default, Public: true, Generation: c.NewGeneration(rules)}}
	return c.Clone()
}

// Migrated returns the catalogue of a database of version 1, whose keys are those of the first generation.
func Migrated(old *store.Version1) *Catalog {
	space := &Space{Name: Default, Public: true, Attached: old.Attached}
	space.TOML, space.KeyVersion = old.Rules, old.KeyVersion
	return &Catalog{Lease: old.Lease, Spaces: []*Space{space}, NextGeneration: 1}
}

// NewGeneration returns a generation that has no rows.
func (c *Catalog) NewGeneration(rules *names.Rules) Generation {
	g := Generation{ID: c.NextGeneration}
	g.SetRules(rules)
	c.NextGeneration++
	return g
}

// Add adds a space.
func (c *Catalog) Add(s *Space) {
	c.Spaces = append(c.Spaces, s)
	c.index()
}

// Clone returns a copy that may be changed.
func (c *Catalog) Clone() *Catalog {
	clone := *c
	clone.Spaces, clone.Retired = slices.Clone(c.Spaces), slices.Clone(c.Retired)
	for i, original := range c.Spaces {
		s := *original
		if s.Next != nil {
			s.Next = new(*s.Next)
		}
		clone.Spaces[i] = &s
	}
	clone.index()
	return &clone
}

func (c *Catalog) index() {
	c.byName, c.byGeneration = map[string]*Space{}, map[int64]*Space{}
	for _, s := range c.Spaces {
		c.byName[s.Name], c.byGeneration[s.ID] = s, s
	}
}

// Space returns the space of that name, or nil.
func (c *Catalog) Space(name string) *Space { return c.byName[name] }

// SpaceOf returns the space whose present generation this is, or nil.
func (c *Catalog) SpaceOf(generation int64) *Space { return c.byGeneration[generation] }

// Attached reports whether any table of the application's is followed.
func (c *Catalog) Attached() bool {
	return slices.ContainsFunc(c.Spaces, func(s *Space) bool { return s.Attached })
}

// Generations returns every generation that may have rows.
func (c *Catalog) Generations() (all []*Generation) {
	for _, s := range c.Spaces {
		if all = append(all, &s.Generation); s.Next != nil {
			all = append(all, s.Next)
		}
	}
	for i := range c.Retired {
		all = append(all, &c.Retired[i].Generation)
	}
	return all
}

// Lineage returns the generations that may have a space's history: its own, and those that are yet to hand it over.
func (c *Catalog) Lineage(space string) (all []*Generation) {
	if s := c.Space(space); s != nil {
		all = append(all, &s.Generation)
	}
	for i, old := range c.Retired {
		if old.Heir == space {
			all = append(all, &c.Retired[i].Generation)
		}
	}
	return all
}

// Drop retires a space with its history.
func (c *Catalog) Drop(s *Space) {
	for i, old := range c.Retired {
		if old.Heir == s.Name {
			c.Retired[i].Heir = ""
		}
	}
	c.Abandon(s)
	c.Retired = append(c.Retired, Retired{Generation: s.Generation})
	c.Spaces = slices.DeleteFunc(c.Spaces, func(other *Space) bool { return other == s })
	c.index()
}

// Abandon retires the generation that a change of rules was filling, if there is one.
func (c *Catalog) Abandon(s *Space) {
	if s.Next != nil {
		c.Retired, s.Next = append(c.Retired, Retired{Generation: *s.Next}), nil
	}
}

// Encode returns the stored form.
func (c *Catalog) Encode() []byte {
	value, _ := json.Marshal(c) // strings and numbers cannot fail
	return value
}

// Decode reads the stored form. It takes the rules that have not changed from an earlier catalogue, which may be nil.
func Decode(value []byte, earlier *Catalog) (*Catalog, error) {
	c := &Catalog{}
	if err := json.Unmarshal(value, c); err != nil {
		return nil, fmt.Errorf("%w: its list of spaces: %w", store.ErrDamaged, err)
	}
	compiled := map[string]*names.Rules{}
	if earlier != nil {
		for _, g := range earlier.Generations() {
			compiled[g.TOML] = g.Rules
		}
	}
	for _, g := range c.Generations() {
		if compiled[g.TOML] == nil {
			rules, err := names.Parse([]byte(g.TOML))
			if err != nil {
				return nil, fmt.Errorf("the database's rules: %w", err)
			}
			compiled[g.TOML] = rules
		}
		g.Rules = compiled[g.TOML]
		g.Stale = g.Rules.KeyVersion() != g.KeyVersion
	}
	c.index()
	return c, nil
}

// Faults says why a space may lack names that its attached tables have, or gives nil.
type Faults func(*Space) error
