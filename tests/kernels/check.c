/* Checks every kernel that this processor can run against plain loops. It needs no Python, so it
 * can be cross-compiled and run under an emulator. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

enum { MOST = 3 * HB_BLOCK, BLOCKS = MOST / HB_BLOCK, STATES = 40, STEPS = 5 };

static int checks, failures;
static char context[100];

#define CHECK(condition) \
    (checks++,           \
     (condition) ? 0 : (failures++, printf("%s: line %d: %s\n", context, __LINE__, #condition)))

static int close_to(double found, double expected, double tolerance) {
    return found == expected || fabs(found - expected) <= tolerance;
}

static int has_bit(const uint64_t *bits, ptrdiff_t i) { return bits[i / 64] >> i % 64 & 1; }

/* A multiple of 1/4 from -8 to 8, which every type holds exactly; now and then -inf. */
static double any_score(void) { return rand() % 9 ? (rand() % 65 - 32) / 4.0 : -INFINITY; }

static void store(char *place, hb_type type, double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, 4);
    uint16_t half = (uint16_t)(bits >> 16);
    if (type == HB_FLOAT16 && value != 0)
        half = (half & 0x8000) | (isfinite(value) ? ((bits & 0x7fffffff) >> 13) - (112 << 10)
                                                  : 0x7c00 | (isnan(value) ? 1 : 0));
    const void *source = type == HB_FLOAT64   ? (void *)&value
                         : type == HB_FLOAT32 ? (void *)&single
                                              : &half;
    memcpy(place, source, (size_t)hb_item_size(type));
}

static void check_scans(const hb_row_kernels *k, const hb_row *row, const double *x,
                        double *maxima) {
    double expected[BLOCKS], peak = -INFINITY, total = 0, log_total;
    for (ptrdiff_t i = 0; i < row->size; i++) {
        expected[i / HB_BLOCK] = i % HB_BLOCK ? fmax(expected[i / HB_BLOCK], x[i]) : x[i];
        peak = fmax(peak, x[i]);
    }
    for (ptrdiff_t i = 0; i < row->size; i++) total += exp(x[i] - peak);
    CHECK(k->scan_softmax(row, maxima, &log_total) == peak);
    CHECK(close_to(log_total, log(total), row->type == HB_FLOAT64 ? 1e-14 : 5e-7));
    for (int b = 0; b < hb_blocks(row->size); b++) CHECK(maxima[b] == expected[b]);
    double scanned[BLOCKS], weighed[BLOCKS], weights[MOST];
    CHECK(k->scan_sums(row, 0.125, maxima, scanned) == peak);
    k->weigh(row, NULL, maxima, peak, 0.125, -INFINITY, weights, weighed);
    for (int b = 0; b < hb_blocks(row->size); b++)
        CHECK(close_to(scanned[b], weighed[b], 5e-7 * weighed[b] + 1e-30));
    ptrdiff_t token, first = 0;
    while (x[first] != peak) first++;
    CHECK(k->arg_max(row, -INFINITY, &token) == peak && token == first);
    CHECK(isnan(k->scan(row, 100, maxima)) && isnan(k->arg_max(row, 100, &token)));
    CHECK(k->scan(row, -INFINITY, maxima) == peak);
    for (int b = 0; b < hb_blocks(row->size); b++) CHECK(maxima[b] == expected[b]);
}

/* `x` has -inf wherever the mask hides a token, and past the end of the row. */
static void check_selection(const hb_row_kernels *k, const hb_row *row, const uint64_t *mask,
                            const double *x, const double *scanned) {
    double maxima[BLOCKS], sums[BLOCKS], weights[MOST], kept[HB_BLOCK];
    const double peak = k->narrow(row, mask, scanned, maxima);
    const double scale = 1 / k->weigh(row, mask, maxima, peak, 0.7, -INFINITY, weights, sums);
    const hb_pivot pivot = {rand() % 9 - 4, rand() % (BLOCKS + 1)};
    hb_tally expected = {0, 0, INFINITY, -INFINITY};
    int32_t tokens[MOST];
    ptrdiff_t collected = k->collect(row, mask, maxima, pivot, (hb_pivot){INFINITY, 0}, tokens);
    for (int b = 0; b < hb_blocks(row->size); b++) {
        if (maxima[b] == -INFINITY) continue;
        uint64_t ties[HB_WORDS];
        double next = k->peel(row, mask, b, maxima[b], ties), below = -INFINITY, sum = 0;
        k->unpack(row, mask, weights, pivot, b, scale, kept);
        for (int lane = 0, i = b * HB_BLOCK; lane < HB_BLOCK; lane++, i++) {
            int above = x[i] > pivot.value || (x[i] == pivot.value && b < pivot.block);
            double weight = exp((x[i] - peak) / 0.7);
            CHECK(x[i] <= maxima[b] && has_bit(ties, lane) == (x[i] == maxima[b]));
            CHECK(close_to(kept[lane], above * weight, 5e-7 * weight));
            if (x[i] < maxima[b]) below = fmax(below, x[i]);
            sum += weight;
            if (above) {
                CHECK(tokens[expected.count++] == i);
                expected.mass += weight;
                expected.least = fmin(expected.least, x[i]);
            } else {
                expected.next = fmax(expected.next, x[i]);
            }
        }
        CHECK(next == below && close_to(sums[b] * scale, sum, 5e-7 * sum));
    }
    hb_tally found = k->tally(row, mask, maxima, weights, pivot, sums);
    CHECK(found.count == expected.count && collected == expected.count);
    CHECK(found.least == expected.least && found.next == expected.next);
    CHECK(close_to(found.mass * scale, expected.mass, 5e-7 * expected.mass));
}

static void check_row(const hb_target *target, hb_type type, ptrdiff_t size, int gaps) {
    const hb_row_kernels *k = type == HB_FLOAT64 ? target->in_float64 : target->in_float32;
    double memory[2 * MOST], x[MOST], wide[MOST + HB_TILE], maxima[BLOCKS], ignored;
    const hb_row row = {(char *)memory, hb_item_size(type) * (1 + gaps), size, type, 0};
    uint64_t mask[BLOCKS * HB_WORDS] = {1};
    for (ptrdiff_t i = 0; i < size; i++)
        store((char *)memory + i * row.stride, type, x[i] = i ? any_score() : 1);
    check_scans(k, &row, x, maxima);
    CHECK(target->wide->widen(&row, 0, -INFINITY, 8, wide) &&
          !memcmp(wide, x, (size_t)size * sizeof *x));

    for (ptrdiff_t i = 1; i < MOST; i++) {
        mask[i / 64] |= (uint64_t)(rand() % 4 > 0) << i % 64;
        if (i >= size || !has_bit(mask, i)) x[i] = -INFINITY;
    }
    check_selection(k, &row, mask, x, maxima);

    for (ptrdiff_t i = 0; i < size; i++)
        store((char *)memory + i * row.stride, type, x[i] = rand() % 64 / 4.0);
    CHECK(target->wide->widen(&row, 1, 0, 16, wide));
    for (ptrdiff_t i = 0; i < size; i++) CHECK(close_to(wide[i], log(x[i]), 1e-15));

    store((char *)memory + rand() % size * row.stride, type, NAN);
    CHECK(isnan(k->scan(&row, -INFINITY, maxima)) &&
          isnan(k->scan_softmax(&row, maxima, &ignored)));
    CHECK(!target->wide->widen(&row, 0, -INFINITY, 16, wide));
}

static void check_chain(const hb_target *target, int states, int single, int ranked) {
    enum { TILES = STATES / HB_TILE + 1, CELLS = STEPS * STATES + HB_TILE };
    double table[TILES * STATES * HB_TILE], emissions[CELLS], scores[CELLS], score;
    float narrow[TILES * STATES * HB_TILE];
    double ceilings[STATES];
    hb_lead leads[STATES + HB_TILE];
    hb_range tiles[TILES];
    for (int t = 0; t < TILES; t++) {
        int first = rand() % states;
        tiles[t] = (hb_range){first, 1 + rand() % (states - first), t * STATES * HB_TILE, 0};
        if (ranked) tiles[t].first = 0, tiles[t].count = states;
    }
    for (int i = 0; i < TILES * STATES * HB_TILE; i++) narrow[i] = (float)(table[i] = any_score());
    for (int i = 0; i < CELLS; i++) scores[i] = emissions[i] = any_score();
    for (int i = 0; i < states; i++) {
        ceilings[i] = -INFINITY;
        for (int j = 0; j < states; j++) {
            double way = table[tiles[j / HB_TILE].offset + i * HB_TILE + j % HB_TILE];
            if (i / HB_TILE != j / HB_TILE) ceilings[i] = fmax(ceilings[i], way);
        }
    }
    const hb_chain chain = {states, tiles, single ? (void *)narrow : table, single, ceilings};
    target->wide->max_plus(&chain, emissions + states, scores + states, STEPS - 1,
                           ranked ? leads : NULL);
    for (int cell = states; cell < STEPS * states; cell++) {
        const int state = cell % states;
        const hb_range tile = tiles[state / HB_TILE];
        const double *before = scores + cell - state - states;
        double best = -INFINITY;
        ptrdiff_t source = tile.first;
        for (ptrdiff_t i = 0; i < tile.count; i++) {
            double way =
                before[tile.first + i] + table[tile.offset + i * HB_TILE + state % HB_TILE];
            if (way > best) best = way, source = tile.first + i;
        }
        CHECK(scores[cell] == best + emissions[cell]);
        CHECK(target->wide->best_source(&chain, before, state, &score) == source && score == best);
        if (cell < 2 * states && best > -INFINITY) {
            int32_t path[] = {-1, state};
            target->wide->trace(&chain, scores, 1, path);
            CHECK(path[0] == source);
        }
    }
}

/* STEPS rows end to end in `memory`, with their values in `x`. The first, returned, has a NaN. */
static hb_row short_rows(hb_type type, ptrdiff_t size, double *memory, double x[][HB_BLOCK]) {
    const hb_row row = {(char *)memory, hb_item_size(type), size, type, 0};
    for (int t = 0; t < STEPS; t++)
        for (ptrdiff_t i = 0; i < size; i++)
            store((char *)memory + (t * size + i) * row.stride, type, x[t][i] = any_score());
    store((char *)memory + rand() % size * row.stride, type, NAN);
    return row;
}

static void check_best_of_each(const hb_target *target, hb_type type, ptrdiff_t size) {
    const hb_row_kernels *k = type == HB_FLOAT64 ? target->in_float64 : target->in_float32;
    double memory[STEPS * HB_BLOCK], x[STEPS][HB_BLOCK], peaks[STEPS], totals[STEPS];
    int32_t tokens[STEPS];
    const hb_row row = short_rows(type, size, memory, x);
    k->best_of_each(&row, size * row.stride, STEPS, tokens, peaks, totals);
    CHECK(isnan(totals[0]));
    for (int t = 1; t < STEPS; t++) {
        ptrdiff_t best = 0;
        double total = 0;
        for (ptrdiff_t i = 0; i < size; i++) best = x[t][i] > x[t][best] ? i : best;
        for (ptrdiff_t i = 0; i < size; i++) total += exp(x[t][i] - x[t][best]);
        CHECK(tokens[t] == best && peaks[t] == x[t][best]);
        CHECK(close_to(totals[t], total, 5e-7 * total));
    }
}

static void check_mark_each(const hb_target *target, hb_type type, ptrdiff_t size) {
    const hb_row_kernels *k = type == HB_FLOAT64 ? target->in_float64 : target->in_float32;
    const hb_margin margin = {size % 2 ? -1 : size / 2, 1, -2};
    double memory[STEPS * HB_BLOCK], x[STEPS][HB_BLOCK];
    hb_marks marks[STEPS];
    const hb_row row = short_rows(type, size, memory, x);
    k->mark_each(&row, size * row.stride, STEPS, -INFINITY, margin, marks);
    CHECK(isnan(marks[0].peak));
    for (int t = 1; t < STEPS; t++) {
        double peak = -INFINITY;
        for (ptrdiff_t i = 0; i < size; i++) peak = fmax(peak, x[t][i]);
        const double faint = (margin.origin < 0 ? peak : x[t][margin.origin]) + margin.term;
        CHECK(marks[t].peak == peak);
        for (ptrdiff_t i = 0; i < HB_BLOCK; i++)
            CHECK(has_bit(marks[t].bits, i) == (i < size && x[t][i] >= faint));
    }
}

static void check_trellis(const hb_target *target, ptrdiff_t low, ptrdiff_t high, int recorded) {
    enum { GROUPS = STATES / HB_PLACES, WIDTH = 7, BLANK = 2 };
    double emissions[STEPS * WIDTH], found[2][1 + STATES], expected[2][1 + STATES];
    double *in_blank = expected[0] + 1, *in_token = expected[1] + 1;
    int32_t columns[STATES];
    float skips[STATES];
    uint16_t moves[STEPS * GROUPS];
    for (int i = 0; i < STEPS * WIDTH; i++) emissions[i] = any_score();
    for (int i = 0; i <= STATES; i++) expected[0][i] = any_score(), expected[1][i] = any_score();
    for (int i = 0; i < STATES; i++) {
        columns[i] = rand() % WIDTH;
        skips[i] = rand() % 3 ? 0 : -INFINITY;
    }
    memcpy(found, expected, sizeof found);
    const hb_trellis trellis = {found[0] + 1, found[1] + 1, columns, skips,
                                low, high, BLANK, WIDTH};
    target->wide->advance(&trellis, emissions, STEPS, recorded ? moves : NULL, GROUPS);
    for (int t = 0; t < STEPS; t++)
        for (ptrdiff_t i = high - 1; i >= low; i--) {
            const double entered = fmax(in_blank[i], in_token[i - 1] + skips[i]);
            if (recorded) {
                const int bits = moves[t * GROUPS + (i - low) / HB_PLACES] >> i % HB_PLACES;
                CHECK((bits & 1) == (in_blank[i] >= in_token[i - 1]));
                CHECK((bits >> HB_PLACES & 1) == (in_token[i] >= entered));
            }
            in_blank[i] = fmax(in_blank[i], in_token[i - 1]) + emissions[t * WIDTH + BLANK];
            in_token[i] = fmax(in_token[i], entered) + emissions[t * WIDTH + columns[i]];
        }
    for (int i = 0; i <= STATES; i++)
        CHECK(found[0][i] == expected[0][i] && found[1][i] == expected[1][i]);
}

int main(void) {
    for (int rank = 0; hb_supported(rank); rank++) {
        const hb_target *target = hb_supported(rank);
        for (int type = HB_FLOAT16; type <= HB_FLOAT64; type++)
            for (int size = 1; size <= MOST; size++) {
                snprintf(context, sizeof context, "%s, type %d, %d tokens", target->name, type,
                         size);
                check_row(target, (hb_type)type, size, size % 5 == 0);
                if (size >= 16 && size <= HB_BLOCK) check_best_of_each(target, (hb_type)type, size);
                if (size <= HB_BLOCK) check_mark_each(target, (hb_type)type, size);
            }
        for (int round = 0; round < 8 * STATES; round++) {
            snprintf(context, sizeof context, "%s, %d states", target->name, round / 8 + 1);
            check_chain(target, round / 8 + 1, round % 2, round / 8 >= HB_TILE && round % 4 < 2);
        }
        for (int low = 0; low <= STATES; low += HB_PLACES)
            for (int high = low; high <= STATES; high += HB_PLACES) {
                snprintf(context, sizeof context, "%s, places %d to %d", target->name, low, high);
                check_trellis(target, low, high, 0);
                check_trellis(target, low, high, 1);
            }
        printf("checked %s\n", target->name);
    }
    printf("%d checks, of which %d went wrong\n", checks, failures);
    return failures > 0;
}
