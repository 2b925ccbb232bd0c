package bloom

import "math"

const (
	lineBytes    = 64
	lineBits     = 8 * lineBytes
	wordsPerLine = 8

	maxLines = MaxBits / lineBits
	// maxLinesPerKey sets 64 bits a key, which suits the lowest rate that the
	// hash allows.
	maxLinesPerKey = 8

	// planMargin is the number of standard deviations by which one filter may be
	// unluckier than the average and still keep its rate. It costs 0.2% at a
	// million keys, and matters in small filters.
	planMargin = 4

	// sizeAllowance is the multiple of the textbook's size up to which a key's
	// saving a cache miss is worth more than the memory.
	sizeAllowance = 1.0999
)

// A Plan is the size that a filter would have, found without making it.
type Plan struct {
	Bits   uint64  // memory of the table
	Probes int     // bits that one key sets, or bits of its fingerprint
	Lines  int     // 64-byte lines that one key sets them in
	Rate   float64 // false-positive rate to expect when full; at most the one asked
}

// PlanBlocked returns the size of the filter that [New] and [NewConcurrent]
// make for capacity and rate, or their error, unless that is a lack of memory.
func PlanBlocked(capacity uint64, rate float64) (Plan, error) {
	s, err := planShape(capacity, rate, 0)
	if err != nil {
		return Plan{}, err
	}
	return s.plan(capacity), nil
}

// A shape is all that decides where a table puts a key, and what it was made
// for. Files store it, since another version's planner may choose otherwise.
type shape struct {
	lines       uint64 // 1 to maxLines
	linesPerKey uint64 // 1 to maxLinesPerKey
	seed        uint64
	capacity    uint64
	rate        float64
}

// size is the table's length in bytes.
func (s shape) size() uint64 { return s.lines * lineBytes }

// plan describes the table when it holds the given number of keys.
func (s shape) plan(keys uint64) Plan {
	return Plan{
		Bits:   s.lines * lineBits,
		Probes: int(s.linesPerKey) * wordsPerLine,
		Lines:  int(s.linesPerKey),
		Rate:   blockedRate(keys, s.lines, s.linesPerKey, 0),
	}
}

func (s shape) info(kind Kind) Info {
	return Info{
		Kind: kind, Capacity: s.capacity, Rate: s.rate, Seed: s.seed,
		Bits: s.lines * lineBits, Probes: int(s.linesPerKey) * wordsPerLine, Lines: int(s.linesPerKey),
	}
}

// planShape finds a table that keeps rate at capacity: the one with the fewest
// lines a key that is within sizeAllowance or, if none is, the smallest.
func planShape(capacity uint64, rate float64, seed uint64) (shape, error) {
	if err := checkRequest(capacity, rate); err != nil {
		return shape{}, err
	}
	// No Bloom filter is smaller than the textbook's.
	least := float64(capacity) * -math.Log(rate) / (math.Ln2 * math.Ln2) / lineBits
	if least > float64(maxLines) {
		return shape{}, errPastLimit(capacity, rate)
	}
	if err := checkHashFloor(capacity, rate); err != nil {
		return shape{}, err
	}
	allowed := min(sizeAllowance*least, float64(maxLines))
	best := shape{lines: maxLines + 1, seed: seed, capacity: capacity, rate: rate}
	// The textbook's best number of probes is -log2(rate), and a line takes 8.
	most := min(uint64(-math.Log2(rate))/wordsPerLine+1, maxLinesPerKey)
	for perKey := max(most, 3) - 2; perKey <= most && float64(best.lines) > allowed; perKey++ {
		lines := firstTrue(max(uint64(least), 1), best.lines, func(lines uint64) bool {
			return blockedRate(capacity, lines, perKey, planMargin) <= rate
		})
		if lines < best.lines {
			best.lines, best.linesPerKey = lines, perKey
		}
	}
	if best.lines > maxLines {
		return shape{}, errPastLimit(capacity, rate)
	}
	return best, nil
}

// firstTrue returns the least n in [from, limit) for which ok is true, or else
// limit. It gallops before it bisects, since the answer is usually near from.
func firstTrue(from, limit uint64, ok func(uint64) bool) uint64 {
	for step := from/8 + 1; from < limit; step *= 2 {
		if try := from + min(step, (limit-from)/2); ok(try) {
			limit = try
		} else {
			from = try + 1
		}
		step = min(step, limit)
	}
	return limit
}

// blockedRate is the false-positive rate of a table that holds the given keys
// and is margin standard deviations worse than the average.
//
// A lookup passes a line with the product of its eight words' fill, and must
// pass linesPerKey lines. The number of entries in a line is binomial, so the
// mean and variance of that product are sums over it (Putze, Sanders and
// Singler, "Cache-, Hash- and Space-Efficient Bloom Filters", give the mean).
func blockedRate(keys, lines, linesPerKey uint64, margin float64) float64 {
	entries := float64(keys) * float64(linesPerKey)
	if entries == 0 {
		return 0
	}
	if entries/float64(lines) > 2000 {
		return 1 // to within 1e-12
	}
	mean, variance := lineMoments(entries, float64(lines))
	pass := mean + margin*math.Sqrt(max(variance, 0)/float64(lines))
	return min(math.Pow(pass, float64(linesPerKey))+collisionRate(float64(keys)), 1)
}

// lineMoments returns the mean of the chance that a lookup passes a line, and
// the part of its variance that does not cancel over a table.
func lineMoments(entries, lines float64) (mean, variance float64) {
	load := entries / lines
	first, last := entries, entries
	if lines > 1 {
		reach := 10*math.Sqrt(load) + 20
		first, last = math.Floor(max(load-reach, 0)), min(load+reach, entries)
	}
	// The chances that n entries leave one given bit of a word clear, and two.
	oneClear, twoClear := math.Pow(63.0/64, first), math.Pow(62.0/64, first)
	var total, square, byLoad float64
	for n, weight := first, 1.0; n <= last; n++ {
		fill := 1 - oneClear
		pass := eighthPower(fill)
		total += weight
		mean += weight * pass
		square += weight * eighthPower((fill+63*(fill-oneClear+twoClear))/64)
		byLoad += weight * pass * (n - load)

		weight *= (entries - n) / ((n + 1) * (lines - 1))
		oneClear *= 63.0 / 64
		twoClear *= 62.0 / 64
	}
	mean, square, byLoad = mean/total, square/total, byLoad/total
	variance = square - mean*mean
	if lines > 1 {
		// The lines' loads have a fixed sum, so what is linear in them cancels.
		variance -= byLoad * byLoad / (load * (1 - 1/lines))
	}
	return mean, variance
}

func eighthPower(x float64) float64 {
	x *= x
	x *= x
	return x * x
}
