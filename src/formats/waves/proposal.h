// Finds the signals of a core's trace port, by how their values fit the program.
#pragma once

#include "base/map.h"
#include "formats/waves/history.h"

// After a survey of so many moments: adds the options with which the waveform would be read, if any
// signals fit. `lacking` is as from wave_find_cores. False when memory runs out.
bool wave_propose(const struct program *program, const struct wave_signals *signals,
                  const struct map *wires_by_code, size_t moments, uint32_t lacking,
                  struct buffer *options);
