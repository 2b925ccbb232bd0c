package bloom_test

import (
	"fmt"
	"log"
	"time"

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

func ExampleNewStatic() {
	blocked, err := bloom.NewStatic([]string{"123456", "password", "qwerty", "password"}, 1e-6)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(blocked.MayContain("qwerty"), blocked.MayContain("correct horse"), blocked.Info().Capacity)
	// Output: true false 3
}

func ExampleCuckoo_Remove() {
	online, err := bloom.NewCuckoo[int](10_000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	online.AddAll([]int{7, 42})
	online.Remove(7)
	fmt.Println(online.MayContain(7), online.MayContain(42))
	// Output: false true
}

func ExampleNewWindow() {
	now := time.Now()
	recent, err := bloom.NewWindow[string](10_000, 0.001, time.Hour, bloom.WithClock(func() time.Time { return now }))
	if err != nil {
		log.Fatal(err)
	}
	recent.Add("alice")
	for range 3 {
		fmt.Println(recent.MayContain("alice"))
		now = now.Add(time.Hour)
	}
	// Output:
	// true
	// true
	// false
}
