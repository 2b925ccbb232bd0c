package main

import "container/list"

// An lru holds a fixed number of objects, and evicts the one used longest ago.
type lru struct {
	slots  int
	recent list.List // of uint64, newest first
	index  map[uint64]*list.Element
}

func newLRU(slots int) *lru {
	return &lru{slots: slots, index: make(map[uint64]*list.Element, slots)}
}

// touch reports whether the object is held, and marks it as just used.
func (c *lru) touch(object uint64) bool {
	e, ok := c.index[object]
	if ok {
		c.recent.MoveToFront(e)
	}
	return ok
}

func (c *lru) insert(object uint64) {
	if c.recent.Len() == c.slots {
		delete(c.index, c.recent.Remove(c.recent.Back()).(uint64))
	}
	c.index[object] = c.recent.PushFront(object)
}
