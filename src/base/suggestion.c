#include "base/suggestion.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    LONGEST_NAME = 255, // nobody types more
    MOST_SLIPS = 3,
    SHORTEST_BEGINNING = 3,
};

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// How many letters must be added, dropped, changed or swapped with their neighbour, case aside.
static size_t edit_distance(struct text a, struct text b)
{
    // Column j of row i is the distance from a's first i letters to b's first j.
    uint16_t rows[3][LONGEST_NAME + 1];
    for (size_t j = 0; j <= b.length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        uint16_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            int changed = above[j - 1] + !is_same_letter(a.start[i - 1], b.start[j - 1]);
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && is_same_letter(a.start[i - 1], b.start[j - 2]) &&
                is_same_letter(a.start[i - 2], b.start[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.length % 3][b.length];
}

// SIZE_MAX if the name is not close. A name that was typed only in part ranks after any typo.
static size_t distance_to(struct text typed, struct text name)
{
    size_t longer = MAX(typed.length, name.length), shorter = MIN(typed.length, name.length);
    size_t allowed = MIN(longer / 3, MOST_SLIPS);
    if (longer <= LONGEST_NAME && longer - shorter <= allowed) {
        size_t distance = edit_distance(typed, name);
        if (distance <= allowed)
            return distance;
    }
    bool is_beginning = typed.length >= SHORTEST_BEGINNING && typed.length < name.length &&
                        text_equals(typed, (struct text){name.start, typed.length});
    return is_beginning ? MOST_SLIPS + longer - shorter : SIZE_MAX;
}

void suggestion_consider(struct suggestion *suggestion, struct text name)
{
    size_t distance = distance_to(suggestion->typed, name);
    if (distance < (suggestion->best.length > 0 ? suggestion->distance : SIZE_MAX) ||
        text_equals(name, suggestion->typed)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

bool suggestion_append(const struct suggestion *suggestion, struct error *error)
{
    if (suggestion->best.length == 0 || text_equals(suggestion->best, suggestion->typed))
        return false;
    error_format(error, "%s; did you mean '%.*s'?", error->message,
                 TEXT_ARGUMENTS(suggestion->best));
    return true;
}
