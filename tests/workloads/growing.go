// Recurses in several goroutines, whose stacks grow and move meanwhile.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { results <- descend(999) }()
	}
	fmt.Printf("sum=%d\n", <-results+<-results+<-results+<-results)
}
