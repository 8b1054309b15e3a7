#include "formats/lines/layout.h"

enum {
    MISSES_TO_LEARN = 8, // where no two lines are alike, learning each would only cost time
    SAFE_DIGITS = 19,    // decimal ones, that cannot overflow
};

void layouts_start(struct layouts *layouts)
{
    for (size_t i = 0; i < COUNT_OF(layouts->slots); i++)
        layouts->slots[i].pattern = NULL;
    layouts->latest = layouts->slots;
    layouts->misses = 0;
}

static void allow(struct layout *layout, size_t at, uint8_t low, uint8_t high, uint8_t letters)
{
    struct layout_columns *columns = &layout->columns[at / sizeof(byte_vector)];
    at %= sizeof(byte_vector);
    columns->low[at] = low;
    columns->span[at] = (uint8_t)(high - low);
    columns->letters[at] = letters;
}

// Widens the columns of what one step has taken. Other digits, such as 'x' or '-', stay as they
// are.
static void allow_step(struct layout *layout, const struct pattern *pattern,
                       const struct pattern_piece *step, struct text line, struct span taken)
{
    enum notation notation = step->kind == MATCH_VALUE ? pattern->notations[step->field] : 0;
    uint8_t stop = (uint8_t)pattern->source[step->at + step->length];
    for (size_t at = taken.start; at < taken.start + taken.length; at++) {
        char c = line.start[at];
        if (step->kind == MATCH_WORD && (uint8_t)c > ' ')
            allow(layout, at, ' ' + 1, UINT8_MAX, 0);
        else if (step->kind == MATCH_UNTIL)
            allow(layout, at, stop + 1, stop - 1, 0);
        else if (step->kind != MATCH_VALUE)
            continue;
        else if (notation == NOTATION_NAME)
            allow(layout, at, '0', '9', 26);
        else if (notation == NOTATION_HEX && hex_digit(c) >= 0)
            allow(layout, at, '0', '9', 6);
        else if (is_digit(c))
            allow(layout, at, '0', notation == NOTATION_BINARY ? '1' : '9', 0);
    }
}

// Whether other digits in the same columns would be taken in the same way. They would not if a '0'
// among them could make a prefix with an 'x', or if they could overflow.
static bool is_steady(const struct pattern *pattern, const struct pattern_piece *step,
                      struct text line, struct span taken)
{
    if (step->kind != MATCH_VALUE)
        return true;
    size_t second = taken.start + 1U;
    if (pattern->notations[step->field] == NOTATION_HEX)
        return second == line.length || (line.start[second] | 0x20) != 'x';
    return pattern->notations[step->field] != NOTATION_DECIMAL || taken.length <= SAFE_DIGITS;
}

static void learn(struct layout *layout, const struct pattern *pattern, struct text line,
                  const struct pattern_match *match, const struct pattern_trail *trail)
{
    size_t last = pattern->step_count - 1;
    bool has_rest = pattern->steps[last].kind == MATCH_REST;
    size_t length = has_rest ? trail->steps[last].start : line.length;
    // One blank before the rest is enough. If there is none, the line must end there.
    if (has_rest && last > 0 && pattern->steps[last - 1].kind == MATCH_BLANKS) {
        has_rest = trail->steps[last - 1].length > 0;
        length = trail->steps[last - 1].start + has_rest;
    }
    layout->pattern = NULL;
    if (length > LAYOUT_VECTORS * sizeof(byte_vector))
        return;
    for (size_t i = 0; i * sizeof(byte_vector) < length; i++) {
        const byte_vector order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        size_t at = i * sizeof order;
        layout->columns[i] = (struct layout_columns){
            vector_load(line.start + at), (byte_vector)(order >= (uint8_t)(length - at))};
    }
    for (size_t i = 0; i <= last; i++) {
        if (!is_steady(pattern, &pattern->steps[i], line, trail->steps[i]))
            return;
        if (pattern->steps[i].kind >= MATCH_VALUE)
            allow_step(layout, pattern, &pattern->steps[i], line, trail->steps[i]);
    }
    layout->length = length;
    layout->spare = has_rest ? SIZE_MAX / 2 : 0;
    layout->match = *match;
    if (pattern->steps[last].kind == MATCH_REST && pattern->steps[last].field < PORT_FIELD_COUNT)
        layout->match.fields[pattern->steps[last].field].start = (uint16_t)length;
    layout->pattern = layout_fits(layout, line) ? pattern : NULL;
}

// Lines whose words end in the same columns are likely to have the same layout.
static struct layout *slot_of(struct layouts *layouts, const struct pattern *pattern,
                              const struct line_index *lines, struct text line)
{
    struct fields fields = fields_of(lines, line);
    uint64_t later_starts = fields.starts, later_stops = fields.stops;
    for (size_t i = 0; i < pattern->word_count; i++) {
        later_starts &= later_starts - 1;
        later_stops &= later_stops - 1;
    }
    uint64_t key = (fields.starts ^ later_starts) + 3 * (fields.stops ^ later_stops);
    key += pattern->step_count + pattern->fields;
    return &layouts->slots[(key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >>
                           (64 - LAYOUT_SLOT_BITS)];
}

const struct pattern_match *layouts_search(struct layouts *layouts, const struct pattern *pattern,
                                           const struct line_index *lines, struct text line)
{
    struct layout *slot = slot_of(layouts, pattern, lines, line);
    if (slot->pattern == pattern && layout_fits(slot, line)) {
        layouts->latest = slot;
        return &slot->match;
    }
    struct pattern_trail trail;
    if (!pattern_match(pattern, line, &layouts->match, &trail))
        return NULL;
    if (!slot->pattern || ++layouts->misses % MISSES_TO_LEARN == 0) {
        learn(slot, pattern, line, &layouts->match, &trail);
        layouts->latest = slot;
    }
    return &layouts->match;
}
