// Calls getppid 100 times, through a function of Go's that has no frame.
package main

import (
	"syscall"
)

//go:noinline
func leaf() {
	for i := 0; i < 100; i++ {
		syscall.Getppid()
	}
}

func main() {
	leaf()
}
