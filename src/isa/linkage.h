// What an instruction set shows of how code is linked and mapped.
#pragma once

#include "isa/isa.h"

// Calls `visit` with each constant address that the code puts into a register, as in
// "lea f(%rip),%rax". Known for x86-64, AArch64 and RISC-V.
void isa_each_address_taken(enum isa isa, uint64_t address, struct text code,
                            void (*visit)(void *context, uint64_t taken), void *context);

// The id of the register that selects a process's page table: satp, TTBR0 or CR3. False if none is
// known.
bool isa_address_space_register(enum isa isa, uint32_t *id);
