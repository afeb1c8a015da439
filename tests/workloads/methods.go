// Calls a method ten times, and exits with 3, which goes through a function in assembly.
package main

import "os"

type box struct{ total int }

//go:noinline
func (b *box) add(n int) { b.total += n }

func main() {
	var b box
	for i := 1; i <= 10; i++ {
		b.add(i)
	}
	os.Exit(3)
}
