#include "formats/waves/history.h"

void wave_survey_note(struct wave_survey *survey, struct wave_wire *const *changed, size_t count)
{
    if (wave_survey_is_over(survey))
        return;
    for (size_t i = 0; i < count; i++) {
        const struct wave_wire *wire = changed[i];
        struct wave_past past = {survey->moments};
        memcpy(past.words, wire->next.words, sizeof past.words);
        survey->failed |= !array_push(&wire->history->changes, past);
    }
    survey->changes += count;
    survey->moments++;
}

void wave_history_free(struct wave_history *history)
{
    if (history)
        free(history->changes.items);
}
