// Spends its time in main > outer > middle > leaf.
use std::hint::black_box;

#[inline(never)]
fn leaf(n: u64) -> u64 { (0..n).map(black_box).sum() }
#[inline(never)]
fn middle(n: u64) -> u64 { leaf(black_box(n)) + leaf(black_box(n + 1)) }
#[inline(never)]
fn outer(n: u64) -> u64 { let mut sum = 0; for i in 0..n { sum += middle(i % 64) } sum }

fn main() { black_box(outer(black_box(15_000_000))); }
