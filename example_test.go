package dibs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/dibs/dibs"
)

// A sign-up holds the name under the id of its session, and claims it once the user has an id.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "dibs")
	registry, err := dibs.Open(ctx, dibs.Config{DB: filepath.Join(dir, "dibs.db")})
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer registry.Close()

	result, _ := registry.Check(ctx, " Robin")
	fmt.Println(result.Name, result.Available)

	held, _ := registry.Hold(ctx, dibs.HoldRequest{Name: "Robin", Owner: "signup-7f3a"})
	claimed, _ := registry.Claim(ctx, dibs.ClaimRequest{Name: "Robin", Owner: "user-42", HeldBy: "signup-7f3a"})
	fmt.Println(held.State, claimed.State)

	_, err = registry.Claim(ctx, dibs.ClaimRequest{Name: "r0bin", Owner: "user-43"})
	fmt.Println(errors.Is(err, dibs.ErrTaken))
	// Output:
	// robin true
	// held claimed
	// true
}
