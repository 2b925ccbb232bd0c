package bloom_test

import (
	"bytes"
	"fmt"
	"log"
	"sync"

	"github.com/dibs/dibs/bloom"
)

func ExampleFilter() {
	taken, err := bloom.New[string](1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	taken.Add("alice")
	fmt.Println(taken.MayContain("alice"), taken.MayContain("bob"))

	// Batches are faster.
	taken.AddAll([]string{"carol", "dave"})
	asked := []string{"carol", "erin", "dave"}
	maybe := make([]bool, len(asked))
	taken.MayContainAll(asked, maybe)
	fmt.Println(maybe)
	// Output:
	// true false
	// [true false true]
}

func ExampleConcurrent() {
	seen, err := bloom.NewConcurrent[uint64](10_000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		workers.Go(func() {
			for i := range uint64(1000) {
				seen.Add(worker*1000 + i)
			}
		})
	}
	workers.Wait()
	fmt.Println(seen.MayContain(3999), seen.MayContain(4000))
	// Output: true false
}

func ExampleScalable() {
	visited, err := bloom.NewScalable[string](100, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for page := range 100_000 {
		visited.Add(fmt.Sprint("/page/", page))
	}
	fmt.Println(visited.Info().Stages, "stages, rate kept:", visited.EstimatedRate() <= 0.01)
	// Output: 10 stages, rate kept: true
}

func ExampleClassic() {
	fruit, err := bloom.NewClassicSized[string](16, 3, bloom.WithScheme(bloom.SchemeTextbook))
	if err != nil {
		log.Fatal(err)
	}
	fruit.AddAll([]string{"apple", "banana", "cherry"})
	for _, word := range []string{"apple", "mango", "grape"} { // grape is a false positive
		fmt.Println(word, fruit.Positions(word), fruit.MayContain(word))
	}
	// Output:
	// apple [7 6 5] true
	// mango [7 12 1] false
	// grape [4 5 6] true
}

func ExampleCounting() {
	online, err := bloom.NewCounting[string](1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	online.AddAll([]string{"alice", "bob"})
	fmt.Println("removed:", online.Remove("alice"), online.Remove("carol"))
	fmt.Println("online:", online.MayContain("alice"), online.MayContain("bob"))
	// Output:
	// removed: true false
	// online: false true
}

func ExampleOptimal() {
	m, k, err := bloom.Optimal(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d bits, %d probes, rate %.5f\n", m, k, bloom.ExactRate(m, k, 1_000_000))
	// Output: 9585059 bits, 7 probes, rate 0.01004
}

func ExampleRead() {
	original, err := bloom.NewCounting[string](1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	original.Add("alice")
	var file bytes.Buffer
	if _, err := original.WriteTo(&file); err != nil {
		log.Fatal(err)
	}

	set, err := bloom.Read[string](&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Info().Kind, set.MayContain("alice"))
	if counting, ok := set.(*bloom.Counting[string]); ok {
		fmt.Println(counting.Remove("alice"))
	}
	// Output:
	// counting true
	// true
}

func ExampleView() {
	filter, err := bloom.New[string](1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	filter.Add("alice")
	data, err := filter.MarshalBinary() // or the bytes of a mapped file
	if err != nil {
		log.Fatal(err)
	}

	view, err := bloom.NewView[string](data)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.MayContain("alice"), view.MayContain("bob"))
	// Output: true false
}

func ExampleReadGuava() {
	// From Java: BloomFilter.create(Funnels.stringFunnel(UTF_8), 1, 0.01), put("hello"), writeTo.
	file := []byte{1, 6, 0, 0, 0, 1, 0x80, 0x10, 0x00, 0x40, 0x08, 0x00, 0x20, 0x04}
	filter, err := bloom.ReadGuava[string](bytes.NewReader(file))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filter.MayContain("hello"), filter.MayContain("world"))
	// Output: true false
}
