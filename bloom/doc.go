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
//   - [Filter] is the fastest. A key's bits share a cache line, which costs about
//     5% more memory than the textbook's filter at a rate of 1%.
//   - [Concurrent] is a Filter that goroutines may add to while others use it.
//   - [Scalable] grows, for when you cannot tell how many keys there will be.
//   - [Classic] has m bits and k probes. It is the smallest, and the one that reads
//     and writes the files of Guava and bits-and-blooms.
//   - [Counting] can remove keys, at four times Classic's memory.
//
// Each is a [Set], with keys that are strings, byte slices or integers. If you
// have keys in hand by the dozen, use AddAll and MayContainAll: in a filter larger
// than the processor's cache they are several times faster.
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
// WriteTo and [Read] store any kind in one checksummed format, which is the same
// on every machine, and every kind has the methods of package encoding. A [View]
// queries such a file where it lies in memory. For other libraries' files, see
// [ReadGuava] and [ReadBitsAndBlooms].
//
// # Memory
//
// A large table lies outside Go's heap, so that it does not raise the collector's
// goal. It is freed when the filter is no longer reachable.
package bloom
