// Times Boost.Bloom on the keys of the Go benchmark, which builds and runs this.
//
//   driver VARIANT CAPACITY RATE < keys, then commands
//
// The input starts with three lists of keys, each a count and then one key a
// line: those to hold, those to time adding, and those to time looking up. The
// reply is the filter's bits. Each later line is one of add, has, add-bulk and
// has-bulk, and its reply is the nanoseconds taken and the number of keys found.

#include <boost/bloom.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#if __has_include(<xxhash.h>)
#define XXH_INLINE_ALL
#include <xxhash.h>

struct xxh3 {
  using is_avalanching = std::true_type;
  std::size_t operator()(std::string_view s) const { return XXH3_64bits(s.data(), s.size()); }
};
#endif

template <class Hash>
using boost_filter = boost::bloom::filter<std::string_view, 1, boost::bloom::fast_multiblock32<8>, 0, Hash>;

// The least that any one-line filter does: given a hash, touch its line.
class floor_filter {
 public:
  floor_filter(std::size_t n, double rate)
      : lines(boost_filter<boost::hash<std::string_view>>::capacity_for(n, rate) / 512) {}

  std::size_t capacity() const { return lines.size() * 512; }
  void insert(std::uint64_t hash) { word(hash) |= 1; }
  bool may_contain(std::uint64_t hash) { return word(hash) & 1; }

  template <class It>
  void insert(It first, It last) {
    each(first, last, [&](std::uint64_t hash) { insert(hash); });
  }
  template <class It, class F>
  void may_contain(It first, It last, F report) {
    each(first, last, [&](std::uint64_t hash) { report(hash, may_contain(hash)); });
  }

 private:
  static constexpr int ahead = 64;
  struct alignas(64) line {
    std::uint64_t words[8];
  };
  std::vector<line> lines;

  std::uint64_t& word(std::uint64_t hash) { return lines[__uint128_t(hash) * lines.size() >> 64].words[0]; }

  template <class It, class F>
  void each(It first, It last, F visit) {
    for (; first != last; ++first) {
      if (last - first > ahead) __builtin_prefetch(&word(first[ahead]));
      visit(*first);
    }
  }
};

// Lays the keys out as the Go side does: end to end in text, in order of use.
std::vector<std::string_view> read_keys(std::string& text) {
  std::string key;
  std::getline(std::cin, key);
  std::vector<std::size_t> sizes(std::stoull(key));
  for (auto& size : sizes) {
    std::getline(std::cin, key);
    size = key.size();
    text += key;
  }
  std::vector<std::string_view> keys;
  keys.reserve(sizes.size());
  const char* next = text.data();
  for (auto size : sizes) {
    keys.emplace_back(next, size);
    next += size;
  }
  return keys;
}

std::vector<std::uint64_t> read_hashes(std::string& text) {
  auto keys = read_keys(text);
  std::vector<std::uint64_t> hashes(keys.size());
  std::transform(keys.begin(), keys.end(), hashes.begin(), boost::hash<std::string_view>());
  return hashes;
}

template <class Filter, class Read>
int serve(std::size_t capacity, double rate, Read read) {
  std::string text[3];
  const auto held = read(text[0]), adds = read(text[1]), lookups = read(text[2]);
  std::vector<char> out(lookups.size());
  Filter filter(capacity, rate);
  filter.insert(held.begin(), held.end());
  std::cout << filter.capacity() << std::endl;

  for (std::string command; std::getline(std::cin, command);) {
    std::size_t found = 0;
    auto start = std::chrono::steady_clock::now();
    if (command == "add") {
      for (auto key : adds) filter.insert(key);
    } else if (command == "has") {
      for (auto key : lookups) found += filter.may_contain(key);
    } else if (command == "add-bulk") {
      filter.insert(adds.begin(), adds.end());
    } else {
      filter.may_contain(lookups.begin(), lookups.end(), [next = out.data()](auto, bool has) mutable { *next++ = has; });
    }
    std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
    if (command == "has-bulk") found = std::count(out.begin(), out.end(), 1);
    std::cout << taken.count() << ' ' << found << std::endl;
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::ios::sync_with_stdio(false);
  const std::string variant = argv[1];
  const auto capacity = std::stoull(argv[2]);
  const auto rate = std::stod(argv[3]);
  if (variant == "default") return serve<boost_filter<boost::hash<std::string_view>>>(capacity, rate, read_keys);
  if (variant == "floor") return serve<floor_filter>(capacity, rate, read_hashes);
#ifdef XXH_INLINE_ALL
  if (variant == "xxh3") return serve<boost_filter<xxh3>>(capacity, rate, read_keys);
#endif
  std::cerr << "built without the variant " << variant << " (xxh3 needs xxhash.h)\n";
  return 2;
}
