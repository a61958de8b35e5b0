// Spends its time in main > outer > middle > leaf.
package main

var sink int

//go:noinline
func leaf(n int) {
	for i := 0; i < n; i++ {
		sink += i
	}
}

//go:noinline
func middle(n int) { leaf(n); leaf(n + 1) }

//go:noinline
func outer(n int) {
	for i := 0; i < n; i++ {
		middle(i % 64)
	}
}

func main() { outer(10000000) }
