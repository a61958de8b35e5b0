// Spends its time in main > outer > middle > leaf.
function leaf(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum + i * i) | 0; return sum; }
function middle(n) { return leaf(n) ^ leaf(n + 1); }
function outer(n) { let sum = 0; for (let i = 0; i < n; i++) sum ^= middle(i % 512); return sum; }
function main() { for (let i = 0; i < 16000; i++) outer(1000); }
main();
