// The notes after "#;" in Snitch's text, which hold its effects:
//
//     a5  = 12, (wrb) a5  <-- 6, a0  <~~ Word[0x100], 7 ~~> Byte[0x104], (lsu) a1  <-- 3, exception
#pragma once

#include "formats/riscv/events.h"

// Adds the effects that the view needs of the batch's last event, which is a line of the trace.
void snitch_add_notes(const struct reader *reader, struct batch *batch);

// The next place in the text that may note an exception or a write to the stack pointer, or else
// its end. A view that needs no other effect can pass over the notes of all lines before that.
const char *snitch_next_note_for_stacks(struct text padded);
