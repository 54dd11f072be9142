package roles_test

import (
	"fmt"
	"log"

	"example.com/rostrum/roles"
)

func ExampleParse() {
	file, err := roles.Parse("roles.yaml", []byte(`
roles:
  counter:
    command: [wc, -c]
    slots: 2
`))
	if err != nil {
		log.Fatal(err)
	}
	counter := file.Roles["counter"]
	fmt.Println(counter.Kind, counter.Command, counter.Slots)
	// Output: command [wc -c] 2
}
