// Package bloom provides Bloom filters: sets that answer "surely absent" or
// "maybe present" in about ten bits a key, however long the keys are.
//
//	f, err := bloom.New[string](1_000_000, 0.01) // capacity, false-positive rate
//	f.Add("alice")
//	f.MayContain("alice") // true, always
//	f.MayContain("bob")   // false, but for 1 key in 100
//
// # Choosing a kind
//
// Start with [Filter], and take another only for the reason given.
//
//	Kind        Bits a key at 1%  Take it when
//	Filter      10.1              you have no reason for another: it is the fastest
//	Static       7.5              all keys are known in advance
//	Cuckoo      10.9              keys must be removed
//	Window      23.2              keys must be forgotten after a time
//	Concurrent  10.1              goroutines add while others use it
//	Scalable    14.6 and more     the number of keys is unknown
//	Classic      9.6              you need a given m and k, or another library's file
//	Counting    38.4              you need removal and Union, or counters to inspect
//
// Each is a [Set], except [Static], which is only a [Querier]. Keys are strings,
// byte slices or integers. If you have keys in hand by the dozen, use AddAll and
// MayContainAll: in a filter larger than the processor's cache they are several
// times faster. A [Loader] fills one filter from all cores.
//
// # The rate
//
// A filter that holds no more than its capacity passes absent keys at no more than
// the rate asked, from one key to billions. Past its capacity it loses no key, but
// the rate rises; EstimatedRate tells how far. A request that cannot be met is an
// error. Only the schemes copied from elsewhere (see [WithScheme]) make no promise.
//
// The hash is not cryptographic, and its default seed is public. If strangers
// choose the keys, see [WithSeed].
//
// # Files
//
// WriteTo and [ReadAny] store any kind in one checksummed format, which is the same
// on every machine, and every kind has the methods of package encoding. [Open] maps
// such a file, and a [View] queries one where it lies in memory. For other
// libraries' files, see [ReadGuava] and [ReadBitsAndBlooms].
//
// # Memory
//
// A large table lies outside Go's heap, so that it does not raise the collector's
// goal. It is freed by the first collection after the filter is no longer reachable.
// The package never forces one. Instead, once a gibibyte of tables has been made
// since the last (less on a small machine), it puts the next on the heap.
package bloom
