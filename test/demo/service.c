// The two programs of the demo recording: `service orders`, or `service search`. Each serves
// requests for part of every 20 ms, at a load that drifts, until it is killed.
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))

struct order {
    struct order* next;
    uint64_t customer;
    char notes[48];
    uint64_t total_cents;
    char address[56];
};

struct posting {
    struct posting* next;
    uint32_t document, weight;
    char positions[48];
};

enum { kRows = 1 << 21, kPrices = 2048 };

struct order order_table[kRows];
struct posting posting_lists[kRows];
uint32_t price_list[kPrices];
volatile uint64_t replies;

// A step of a generator that visits every row once.
static uint64_t row_after(uint64_t row) {
    return (row * 1664525 + 1013904223) % kRows;
}

static inline __attribute__((always_inline)) uint64_t churn(uint64_t state, int rounds) {
    while (rounds-- > 0) state = (state ^ state >> 29) * 0x9e3779b97f4a7c15;
    return state;
}

STEP void load_orders(void) {
    for (uint64_t row = 0; row < kRows; ++row) order_table[row].next = &order_table[row_after(row)];
}

STEP void build_index(void) {
    for (uint64_t row = 0; row < kRows; ++row)
        posting_lists[row].next = &posting_lists[row_after(row)];
}

STEP void parse_request(void) {
    replies = churn(replies, 9000);
}

STEP struct order* find_order(struct order* order) {
    for (int step = 0; step < 200; ++step) order = order->next;
    return order;
}

STEP void sum_history(uint64_t row) {
    for (int step = 0; step < 60; ++step) row = row_after(row + order_table[row].total_cents);
    replies += row;
}

STEP void price_basket(void) {
    uint64_t state = replies;
    for (int item = 0; item < 2000; ++item) state = churn(state + price_list[state % kPrices], 1);
    replies = state;
}

STEP void send_reply(void) {
    replies = churn(replies, 5000);
}

STEP void check_out(void) {
    static struct order* cursor = order_table;
    cursor = find_order(cursor);
    sum_history(churn(cursor - order_table, 1) % kRows);
    price_basket();
}

STEP void walk_postings(void) {
    static struct posting* cursor = posting_lists;
    struct posting* posting = cursor;
    for (int step = 0; step < 600; ++step) posting = posting->next;
    cursor = posting;
}

STEP void rank_hits(void) {
    replies = churn(replies, 7000);
}

STEP void run_query(void) {
    walk_postings();
    rank_hits();
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

STEP void serve(void (*handle)(void), double load) {
    for (;;) {
        const double start = now();
        const double busy = 0.02 * load * (1 + 0.15 * sin(load * start) + 0.08 * sin(1.9 * start));
        while (now() < start + busy) {
            parse_request();
            handle();
            send_reply();
        }
        usleep((useconds_t)(1e6 * (0.02 - busy)));
    }
}

int main(int argc, char** argv) {
    const int is_orders = argc > 1 && strcmp(argv[1], "orders") == 0;
    sleep(1);  // the recorder attaches, and so sees the first touches
    is_orders ? load_orders() : build_index();
    serve(is_orders ? check_out : run_query, is_orders ? 0.4 : 0.6);
}
