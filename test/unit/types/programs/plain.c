/* Each `expect FUNCTION: A; B` lists all the members that the function may be said to access. */
#include <stddef.h>
#include <stdint.h>

struct entry { void *key; union { void *value; double score; } v; struct entry *next; };
struct table { long used; struct entry **buckets[2]; uint32_t sizes[2]; };
typedef struct { double x, y, z; } point;
struct tower { double score; struct level { struct tower *up; long span; } levels[]; };
struct object { unsigned kind : 4, code : 4, age : 24; int count; };
struct header { long count; void *kind; };
struct text { struct header header; long length, hash; };
struct halves { int low[8], high[8]; };
struct tree { long key; struct tree *left, *right; };

struct { long rounds; point *points; double *cells; } state;
double *rows[2];
int (*callback)(void);
double samples[64];
struct entry *find_entry(long key);
void consume(void *data);

/* expect chase: struct entry.next; struct entry.key */
struct entry *chase(struct entry *entry, void *key) {
    while (entry && entry->key != key) entry = entry->next;
    return entry;
}

/* expect through_loads: struct table.buckets[]; struct entry.next; struct entry.v */
double through_loads(struct table *table, int which, long hash) {
    return table->buckets[which][hash]->next->v.score;
}

/* expect indexed: point.z */
double indexed(point *points, int *order, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += points[order[i]].z;
    return sum;
}

/* expect stepped: point.y */
double stepped(point *points, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++) sum += points[i].y;
    return sum;
}

/* expect flexible: struct tower.levels[].up; struct tower.score */
double flexible(struct tower *tower, long level) { return tower->levels[level].up->score; }

/* expect bits: struct object.kind|code|age */
int bits(struct object *object) { return object->age; }

/* expect global: struct {...}.points; point.x */
double global(long i) { return state.points[i].x; }

/* expect inlined: struct text.header.count; struct text.length */
static inline __attribute__((always_inline)) void raise_count(long *count) { ++*count; }
long inlined(struct text *text) {
    raise_count(&text->header.count);
    return text->length;
}

/* expect returned: struct entry.next */
struct entry *returned(long key) { return find_entry(key)->next; }

/* expect spilled: struct entry.key; struct entry.next */
void *spilled(struct entry *entry) {
    struct entry *next = entry->next;
#ifdef __aarch64__
    __asm__ volatile("" ::: "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                     "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22",
                     "x23", "x24", "x25", "x26", "x27", "x28", "x30", "memory");
#else
    __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                     "r12", "r13", "r14", "r15", "memory");
#endif
    return next->key;
}

/* expect cases: struct entry.key; struct entry.next; struct entry.v */
void cases(struct entry *entry, int which) {
    switch (which) {
    case 0: consume(entry->key); break;
    case 1: consume(entry->next->key); break;
    case 2: consume(entry->v.value); break;
    case 3: entry->next = 0; break;
    case 4: entry->next->next = entry; break;
    case 5: entry->key = entry; break;
    }
}

/* What follows would be misnamed by a reader that trusts the pointer's type. */

/* expect cast_to_larger: */
long cast_to_larger(struct header *header) { return ((struct text *)header)->length; }

/* expect cast_to_container: */
long cast_to_container(struct header *header) { return ((struct text *)header - 1)->length; }

/* expect cast_to_other_width: */
short cast_to_other_width(point *point) { return ((short *)point)[5]; }

/* expect cast_of_bytes: */
int cast_of_bytes(char *bytes) { return ((unsigned char *)bytes)[22] + ((struct object *)bytes)->count; }

/* expect one_before: */
int one_before(struct halves *halves, long i) { return halves->high[i - 1]; }

/* expect far_before: */
struct trie { long counts[100]; struct trie *children[26]; };
struct trie *far_before(struct trie *trie, long letter) { return trie->children[letter - 'a']; }

/* expect either_member: */
struct tree *either_member(struct tree *tree, long side) { return (&tree->left)[side]; }

/* expect reused_register: */
long reused_register(struct tree *tree, uintptr_t mask) { return *(long *)((uintptr_t)tree ^ mask); }

union buckets { struct entry **entries; long *counts; };
void *through_union(union buckets *buckets, long i) {
    struct entry *entry = buckets->entries[i];
    return entry ? entry->key : 0;
}

double sweep(double *values, long i) { return values[i]; }
double sweep_member(struct table *table) { return table->buckets[0][3]->v.score; }
double sweep_global(long i) { return state.cells[i]; }
