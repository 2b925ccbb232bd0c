package names_test

import (
	"fmt"
	"log"

	"github.com/dibs/dibs/names"
)

func ExampleRules_Check() {
	rules, err := names.Parse([]byte(`
preset = "default"
min_length = 4
characters = "a-z0-9äöüß"
reserved = ["acme", "acme-support"]
unreserved = ["news"]
cooldown = "90d"
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{" R0bin ", "JÜRGEN", "Acme", "ma..ria"} {
		if name, key, violation := rules.Check(nil, text); violation != nil {
			fmt.Println(violation.Reason, violation.Message)
		} else {
			fmt.Println(name, string(key))
		}
	}
	// Output:
	// r0bin robin
	// jürgen jürgen
	// reserved That name is reserved.
	// bad_shape A name cannot contain “..”.
}
