#include "formats/snitch/names.h"

#include "base/array.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

const char snitch_integer_names[32][8] = {
    "zero", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "s0", "s1", "a0",
    "a1",   "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3", "s4", "s5",
    "s6",   "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
};

const char snitch_float_names[32][8] = {
    "ft0", "ft1", "ft2", "ft3", "ft4",  "ft5",  "ft6", "ft7", "fs0",  "fs1",  "fa0",
    "fa1", "fa2", "fa3", "fa4", "fa5",  "fa6",  "fa7", "fs2", "fs3",  "fs4",  "fs5",
    "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
};

// The names of consecutive CSRs, where "-" is none.
static const struct {
    uint16_t first;
    const char *names;
} csr_runs[] = {
    {0xb00, "mcycle - minstret"},
    {0x007, "utvt"},
    {0x045, "unxti uintstatus - uscratchcsw uscratchcswl"},
    {0x100, "sstatus - - - sie stvec scounteren stvt"},
    {0x140, "sscratch sepc scause stval sip snxti sintstatus - sscratchcsw sscratchcswl"},
    {0x180, "satp"},
    {0x200, "bsstatus - - - bsie bstvec"},
    {0x240, "bsscratch bsepc bscause bstval bsip"},
    {0x280, "bsatp"},
    {0x300, "mstatus misa medeleg mideleg mie mtvec mcounteren mtvt"},
    {0x340, "mscratch mepc mcause mtval mip mnxti mintstatus - mscratchcsw mscratchcswl"},
    {0x7a0, "tselect tdata1 tdata2 tdata3"},
    {0x7b0, "dcsr dpc dscratch"},
    {0xa00, "hstatus - hedeleg hideleg"},
    {0xa80, "hgatp"},
    {0xb80, "mcycleh - minstreth"},
    {0xc00, "cycle time instret"},
    {0xc80, "cycleh timeh instreth"},
    {0xf11, "mvendorid marchid mimpid mhartid"},
};

// Those whose name has their distance from `base` in it.
static const struct {
    uint16_t base;
    uint8_t first, last;
    const char *stem, *ending;
} csr_families[] = {
    {0x320, 3, 31, "mhpmevent", ""},    {0x3a0, 0, 3, "pmpcfg", ""},
    {0x3b0, 0, 15, "pmpaddr", ""},      {0xb00, 3, 31, "mhpmcounter", ""},
    {0xb80, 3, 31, "mhpmcounter", "h"}, {0xc00, 3, 31, "hpmcounter", ""},
    {0xc80, 3, 31, "hpmcounter", "h"},
};

char *snitch_put_csr_name(char *at, unsigned number)
{
    for (size_t i = 0; i < COUNT_OF(csr_families); i++) {
        unsigned index = number - csr_families[i].base;
        if (index >= csr_families[i].first && index <= csr_families[i].last)
            return at + snprintf(at, SNITCH_CSR_ROOM, "%s%u%s", csr_families[i].stem, index,
                                 csr_families[i].ending);
    }
    for (size_t i = 0; i < COUNT_OF(csr_runs); i++) {
        const char *name = number >= csr_runs[i].first ? csr_runs[i].names : "";
        for (unsigned passed = csr_runs[i].first; passed < number && *name; passed++) {
            name = strchrnul(name, ' ');
            name += *name == ' ';
        }
        if (*name && *name != '-')
            return mempcpy(at, name, strcspn(name, " "));
    }
    return NULL;
}
