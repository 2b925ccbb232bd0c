package bloom_test

import (
	"fmt"
	"log"

	"github.com/dibs/dibs/bloom"
)

func ExampleFilter_MayContainAll() {
	stored, err := bloom.New[uint64](1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	stored.AddAll([]uint64{2, 3, 5, 7})

	ids := []uint64{1, 2, 3, 4}
	maybe := make([]bool, len(ids))
	stored.MayContainAll(ids, maybe)
	fmt.Println(maybe)
	// Output: [false true true false]
}

func ExampleFilter_Union() {
	// Filters made with the same arguments can be merged, even on other machines.
	var shards [2]*bloom.Filter[string]
	for i, name := range []string{"alice", "bob"} {
		var err error
		if shards[i], err = bloom.New[string](1000, 0.01); err != nil {
			log.Fatal(err)
		}
		shards[i].Add(name)
	}
	if err := shards[0].Union(shards[1]); err != nil {
		log.Fatal(err)
	}
	fmt.Println(shards[0].MayContain("bob"), shards[0].EstimatedKeys())
	// Output: true 2
}

func ExamplePlanBlocked() {
	plan, err := bloom.PlanBlocked(1_000_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f GB, %d cache line a key\n", float64(plan.Bits)/8e9, plan.Lines)
	// Output: 1.26 GB, 1 cache line a key
}
