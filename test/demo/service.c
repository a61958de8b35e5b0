// The two programs of the demo recording: `service orders`, or `service search`. Each serves
// requests for part of every 20 ms, at a load that drifts, until it is killed.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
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

struct order* order_table;
struct {
    uint64_t* spent_cents;
} history;
struct posting* posting_cursor;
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
    order_table = malloc(kRows * sizeof *order_table);
    for (uint64_t row = 0; row < kRows; ++row) order_table[row].next = &order_table[row_after(row)];
}

STEP void load_history(void) {
    history.spent_cents = malloc(8 * kRows * sizeof *history.spent_cents);
    for (uint64_t month = 0; month < 8 * kRows; ++month) history.spent_cents[month] = month / 8 * 4;
}

STEP void build_index(void) {
    static struct posting* postings[kRows];
    for (uint64_t row = 0; row < kRows; ++row) postings[row] = malloc(sizeof(struct posting));
    for (uint64_t row = 0; row < kRows; ++row) postings[row]->next = postings[row_after(row)];
    posting_cursor = postings[0];
}

STEP void parse_request(void) {
    replies = churn(replies, 9000);
}

STEP struct order* find_order(struct order* order) {
    for (int step = 0; step < 200; ++step) order = order->next;
    return order;
}

STEP void sum_history(uint64_t row) {
    for (int step = 0; step < 30; ++step) row = row_after(row + order_table[row].total_cents);
    for (int step = 0; step < 60; ++step) row = row_after(row + history.spent_cents[8 * row]);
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
    static struct order* cursor;
    cursor = find_order(cursor ? cursor : order_table);
    sum_history(churn(cursor - order_table, 1) % kRows);
    price_basket();
}

STEP void walk_postings(void) {
    struct posting* posting = posting_cursor;
    for (int step = 0; step < 600; ++step) posting = posting->next;
    posting_cursor = posting;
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
    sleep(1);  // the recorder attaches, and so sees the allocations and first touches
    if (is_orders) {
        load_orders();
        load_history();
    } else {
        build_index();
    }
    serve(is_orders ? check_out : run_query, is_orders ? 0.4 : 0.6);
}
