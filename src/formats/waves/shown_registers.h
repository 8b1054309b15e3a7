// The integer registers of a RISC-V core, as far as its port has shown them. Some ports say only
// which word is loaded, and then the base register tells the byte.
#pragma once

#include "formats/retirement.h"

// Zeroed, none is known.
struct shown_registers {
    struct optional_value values[32];
};

// retirement_add_effects, with the base register filled in. It then notes the write.
static inline void shown_registers_add_effects(struct shown_registers *registers,
                                               const struct reader *reader,
                                               struct retirement *shown,
                                               const struct event *instruction, struct batch *batch)
{
    if ((shown->present & PORT_BIT(PORT_READ_MASK)) &&
        !(shown->present & PORT_BIT(PORT_RS1_VALUE))) {
        uint32_t word = retirement_word(reader, instruction);
        unsigned base = riscv_access_of(word, riscv_register_size(reader)).base;
        if (base < COUNT_OF(registers->values))
            retirement_set(shown, PORT_RS1_VALUE, base ? registers->values[base] : known(0));
    }
    retirement_add_effects(reader, shown, instruction, batch);
    struct optional_value rd = retirement_get(shown, PORT_RD);
    if (rd.is_known && rd.value < COUNT_OF(registers->values))
        registers->values[rd.value] = retirement_get(shown, PORT_RD_VALUE);
}
