package bloom

import (
	"cmp"
	"runtime"
	"time"
)

// Each of these decodes what follows the first header h.

func (d *decoder) table(h *header, t *table) error {
	s, err := h.shape()
	if err != nil {
		return corruptf("%w", err)
	}
	m, err := d.memory(s.size())
	if err != nil {
		return err
	}
	*t = tableOver(s, m, false)
	return nil
}

func (d *decoder) cells(h *header, c *cells) error {
	l := h.layout()
	if err := l.check(); err != nil {
		return corruptf("%w", err)
	}
	m, err := d.memory(l.size())
	if err != nil {
		return err
	}
	*c = cellsOver(l, m)
	return c.checkPadding()
}

func (d *decoder) series(h *header, s *series) error {
	if h.count < 1 || h.count > maxStages || h.probes != 0 || h.capacity != 0 || checkRequest(1, h.rate) != nil {
		return corruptf("impossible scalable filter of %d stages at rate %g", h.count, h.rate)
	}
	*s = series{stages: make([]table, h.count), rate: h.rate, filled: h.extra}
	for i := range s.stages {
		if err := d.part(h, &s.stages[i]); err != nil {
			return err
		}
	}
	return nil
}

// part decodes the header and table of one part of a Scalable or Window.
func (d *decoder) part(whole *header, t *table) error {
	var h header
	if err := d.header(&h); err != nil {
		return noEOF(err)
	}
	// The next stage is sized from this one's capacity, so a small file must not
	// claim a huge one.
	if h.kind != KindBlocked || h.seed != whole.seed || h.capacity/lineBits >= h.count {
		return corruptf("one of its tables does not belong to it")
	}
	return d.table(&h, t)
}

func (d *decoder) window(h *header, w *window) error {
	w.span, w.rate = time.Duration(h.count), h.rate
	if w.span <= 0 || h.probes != 0 || h.capacity != 0 || checkRequest(1, h.rate) != nil {
		return corruptf("impossible window of %v at rate %g", w.span, h.rate)
	}
	w.present.Store(&period{start: time.Unix(0, int64(h.extra)), table: 1})
	for i := range w.tables {
		if err := d.part(h, &w.tables[i]); err != nil {
			return err
		}
	}
	if w.tables[0].shape != w.tables[1].shape {
		return corruptf("its two tables differ")
	}
	return nil
}

func (d *decoder) ribbon(h *header, r *ribbon) error {
	s := h.ribbonShape()
	if err := s.check(); err != nil {
		return corruptf("%v", err)
	}
	m, err := d.memory(s.size())
	if err != nil {
		return err
	}
	*r = ribbonOver(s, m)
	return nil
}

func (d *decoder) nest(h *header, n *nest) error {
	s := h.nestShape()
	if err := s.check(); err != nil {
		return corruptf("%w", err)
	}
	if h.extra > MaxBits/8/entrySize {
		return corruptf("impossible overflow list of %d entries", h.extra)
	}
	m, err := d.memory(s.size())
	if err != nil {
		return err
	}
	*n = nestOver(s, m)
	list, err := d.memory(h.extra * entrySize)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(list)
	if !d.trusted {
		if err := cmp.Or(n.checkList(list.bytes), n.countKeys()); err != nil {
			return err
		}
	}
	if d.r == nil {
		n.overflow = overflow{listed: list.bytes, homeless: h.extra}
		return nil
	}
	n.adoptList(list.bytes)
	n.keys += n.overflow.copies
	return nil
}
