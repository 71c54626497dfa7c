/* The vector kernels' whole interface. Nothing here knows of Python or allocates. */
#ifndef HB_KERNELS_H
#define HB_KERNELS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    HB_BLOCK = 128,           /* a row is summarised by one number for each block of this many */
    HB_WORDS = HB_BLOCK / 64, /* words of a bit mask in a block */
    HB_TILE = 16,             /* target states that max-plus works on at once */
    HB_PLACES = 8             /* places of a CTC trellis whose moves are recorded together */
};

typedef enum { HB_FLOAT16, HB_BFLOAT16, HB_FLOAT32, HB_FLOAT64 } hb_type;

/* One row of the caller's scores, where they lie. */
typedef struct {
    const char *data;
    ptrdiff_t stride; /* in bytes */
    ptrdiff_t size;
    hb_type type;
    int swapped; /* the bytes are in the other order */
} hb_row;

/* A line through a row's tokens. Above it lie all larger values, and equal values in the blocks
 * before `block`, so that even a row of ties can be bisected. */
typedef struct {
    double value;
    ptrdiff_t block;
} hb_pivot;

/* What lies above a pivot. */
typedef struct {
    double mass;
    ptrdiff_t count;
    double least; /* the lowest value above the pivot */
    double next;  /* the highest value that is not */
} hb_tally;

/* Values of at least x * factor + term, where x is that of token `origin`, or for -1 the largest. */
typedef struct {
    ptrdiff_t origin;
    double factor, term;
} hb_margin;

typedef struct {
    double peak; /* NaN if the row is invalid */
    uint64_t bits[HB_WORDS];
} hb_marks;

/* Transitions into a tile of HB_TILE neighbouring states, from a range of sources. A tile's ranges
 * ascend, and lie at least HB_TILE apart. */
typedef struct {
    ptrdiff_t first, count; /* the sources */
    ptrdiff_t offset;       /* of their [count, HB_TILE] scores in the table */
    ptrdiff_t next;         /* the index of the tile's next range, or 0 */
} hb_range;

typedef struct {
    ptrdiff_t states;
    const hb_range *ranges; /* from the first of each tile; no other source reaches the tile */
    const void *table;
    int single; /* the table holds floats, not doubles */
    /* Each source's best transition to outside its own tile; NULL if ranking the sources would
     * not pay, as it never does within one tile. */
    const double *ceilings;
} hb_chain;

/* A source, in a step's ranking of them. */
typedef struct {
    double score;
    double reach; /* no source from this one on offers more to a state outside its own tile */
    ptrdiff_t at; /* its transitions, in a tile that has every source */
} hb_lead;

/* One frame of a CTC alignment. Each token of the text has a place, which holds two states: the
 * blank before the token, and the token itself. The arrays have an entry a place. */
typedef struct {
    double *in_blank, *in_token; /* the best score of being in each state */
    const int32_t *columns;      /* the token's, in a row of emissions */
    const float *skips;          /* -inf if it repeats the token before, else 0 */
    ptrdiff_t low, high;         /* the places in play: multiples of HB_PLACES */
    ptrdiff_t blank, width;      /* the blank's column, and how many there are */
} hb_trellis;

/* Kernels over a row, in one precision. A `mask` has a bit for each token, in whole blocks, and
 * hides those whose bit is clear; NULL hides none. `maxima` and `sums` have an entry a block.
 * `weights` has an entry a token, in whole blocks and in the kernels' own precision. */
typedef struct {
    /* Fill `maxima` and return the largest, or NaN if any value is NaN or below `least`. */
    double (*scan)(const hb_row *row, double least, double *maxima);
    /* As scan, but in place of maxima find the first token that has the largest value. */
    double (*arg_max)(const hb_row *row, double least, ptrdiff_t *token);
    /* As scan, and in the same pass set `log_total` to log(sum(exp(x - largest))). */
    double (*scan_softmax)(const hb_row *row, double *maxima, double *log_total);
    /* As scan, and in the same pass fill `sums` with the sums of what `weigh` would give. */
    double (*scan_sums)(const hb_row *row, double temperature, double *maxima, double *sums);
    /* From a scan's maxima, work out those that the mask leaves, and return the largest. */
    double (*narrow)(const hb_row *row, const uint64_t *mask, const double *maxima, double *left);
    /* Set `ties` to the bits of a block's tokens that equal `value`; return its next value down. */
    double (*peel)(const hb_row *row, const uint64_t *mask, ptrdiff_t block, double value,
                   uint64_t *ties);
    /* Fill `weights` with exp((x - peak) / temperature) times a factor, which is returned, and
     * `sums` with their sums. Blocks that lie wholly below `least` are skipped and sum to 0.
     * The weights may take the place of the row. */
    double (*weigh)(const hb_row *row, const uint64_t *mask, const double *maxima, double peak,
                    double temperature, double least, void *weights, double *sums);
    /* Tally the tokens above a pivot, and fill `sums` with their weights. */
    hb_tally (*tally)(const hb_row *row, const uint64_t *mask, const double *maxima,
                      const void *weights, hb_pivot pivot, double *sums);
    /* List, in order, the tokens that lie above `low` but not above `high`; return how many. */
    ptrdiff_t (*collect)(const hb_row *row, const uint64_t *mask, const double *maxima,
                         hb_pivot low, hb_pivot high, int32_t *tokens);
    /* Set `out` to one block's weights times `scale`, and to 0 for tokens not above the pivot. */
    void (*unpack)(const hb_row *row, const uint64_t *mask, const void *weights, hb_pivot pivot,
                   ptrdiff_t block, double scale, double *out);
    /* For each of `count` rows of 16 to HB_BLOCK values, `step` bytes apart: its first best token,
     * that one's value, and sum(exp(x - largest)), which is NaN if the row has NaN or +inf. */
    void (*best_of_each)(const hb_row *first, ptrdiff_t step, ptrdiff_t count, int32_t *tokens,
                         double *peaks, double *totals);
    /* For each of `count` rows of up to HB_BLOCK values, `step` bytes apart: check it as scan does,
     * and find its tokens that are within a margin. */
    void (*mark_each)(const hb_row *first, ptrdiff_t step, ptrdiff_t count, double least,
                      hb_margin margin, hb_marks *marks);
} hb_row_kernels;

/* Kernels that exist in float64 only. Their arrays need HB_TILE values of room past the end. */
typedef struct {
    /* Copy a row into `out`, taking logarithms if asked. Return 0 unless all its values are from
     * `least` to `most`. */
    int (*widen)(const hb_row *row, int logarithm, double least, double most, double *out);
    /* Fill `count` rows of `out` with the best score of reaching each state from the row before,
     * plus its emission. The row before the first lies just before `out`. `leads` is scratch
     * space with an entry a state if the chain has ceilings, and otherwise NULL. */
    void (*max_plus)(const hb_chain *chain, const double *emissions, double *out, ptrdiff_t count,
                     hb_lead *leads);
    /* The lowest state from which `state` is best reached, and the score of doing so. */
    ptrdiff_t (*best_source)(const hb_chain *chain, const double *before, ptrdiff_t state,
                             double *score);
    /* From the state in `path[count]`, fill the `count` entries before it by way of best sources.
     * `scores` are max_plus's rows for those entries. */
    void (*trace)(const hb_chain *chain, const double *scores, ptrdiff_t count, int32_t *path);
    /* Take the places in play through `count` rows of emissions; `in_token[low - 1]` is read too.
     * Unless NULL, `moves` gets a row for each, `stride` apart, with a word for every HB_PLACES
     * places from `low`. Its low byte has a bit for each blank that was no worse than the token
     * before it, and its high byte one for each token that is best reached from itself. */
    void (*advance)(const hb_trellis *trellis, const double *emissions, ptrdiff_t count,
                    uint16_t *moves, ptrdiff_t stride);
} hb_wide_kernels;

typedef struct {
    const char *name;
    const hb_row_kernels *in_float32, *in_float64;
    const hb_wide_kernels *wide;
} hb_target;

/* The `rank`th best set of kernels that this processor can run, or NULL past the last. */
const hb_target *hb_supported(int rank);

static inline ptrdiff_t hb_blocks(ptrdiff_t size) { return (size + HB_BLOCK - 1) / HB_BLOCK; }

static inline ptrdiff_t hb_item_size(hb_type type) {
    return type == HB_FLOAT64 ? 8 : type == HB_FLOAT32 ? 4 : 2;
}

#include "scalar.h"

#endif
