// The part of QEMU's plugin interface that we call, for its versions 1 to 6 (QEMU 6.2 to 11.0).
// QEMU itself provides these functions. Those that only some releases have are weak, and NULL in
// the others.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONAL __attribute__((weak))

// The first fields of what QEMU passes to the plugin when it loads it.
struct qemu_facts {
    const char *target; // "arm", "x86_64"
    int oldest_version, version;
    bool is_system;
    int cpus, max_cpus; // in system mode
};

// Valid only while a block is translated.
struct qemu_block;
struct qemu_instruction;

typedef uint64_t qemu_handle; // of the plugin
typedef uint32_t qemu_access; // a load or store, described

enum {
    QEMU_USES_NO_REGISTERS = 0, // a callback's promise
    QEMU_LOADS_AND_STORES = 3,
    QEMU_ADD = 0,             // an inline operation
    QEMU_COPIES_CODE_FROM = 3 // a version
};

// Events. `cpu` is the index of a virtual CPU, which in user mode is a thread.
typedef void qemu_run_callback(unsigned cpu, void *context);
typedef void qemu_access_callback(unsigned cpu, qemu_access access, uint64_t address,
                                  void *context);
typedef void qemu_call_callback(qemu_handle, unsigned cpu, int64_t number, uint64_t, uint64_t,
                                uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_tb_trans_cb(qemu_handle, void (*)(qemu_handle, struct qemu_block *));
void qemu_plugin_register_vcpu_init_cb(qemu_handle, void (*)(qemu_handle, unsigned cpu));
void qemu_plugin_register_vcpu_exit_cb(qemu_handle, void (*)(qemu_handle, unsigned cpu));
void qemu_plugin_register_vcpu_syscall_cb(qemu_handle, qemu_call_callback *);
void qemu_plugin_register_vcpu_syscall_ret_cb(qemu_handle,
                                              void (*)(qemu_handle, unsigned cpu, int64_t number,
                                                       int64_t result));
void qemu_plugin_register_atexit_cb(qemu_handle, void (*)(qemu_handle, void *), void *context);
// Soon drops all translations and callbacks, and then calls `done`.
void qemu_plugin_reset(qemu_handle, void (*done)(qemu_handle));

// What a block holds.
size_t qemu_plugin_tb_n_insns(const struct qemu_block *);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *);
void *qemu_plugin_insn_haddr(const struct qemu_instruction *);
size_t qemu_plugin_insn_size(const struct qemu_instruction *);
// One function, before and after its signature changed.
const void *qemu_code_of(const struct qemu_instruction *) __asm__("qemu_plugin_insn_data");
size_t qemu_copy_code(const struct qemu_instruction *, void *room,
                      size_t size) __asm__("qemu_plugin_insn_data");
OPTIONAL uint64_t qemu_plugin_start_code(void); // of the program, in user mode

// What runs before a block or an instruction, and after an access.
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *, qemu_run_callback *, int promise,
                                          void *context);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *, qemu_run_callback *,
                                            int promise, void *context);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *, qemu_access_callback *,
                                      int promise, int kinds, void *context);

// Version 1 counts inline in one variable, and later ones in an array with an element for each CPU.
struct qemu_counters {
    struct qemu_array *array;
    size_t offset;
};

OPTIONAL void qemu_plugin_register_vcpu_insn_exec_inline(struct qemu_instruction *, int operation,
                                                         void *counter, uint64_t amount);
OPTIONAL void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(struct qemu_instruction *,
                                                                  int operation,
                                                                  struct qemu_counters,
                                                                  uint64_t amount);
OPTIONAL struct qemu_array *qemu_plugin_scoreboard_new(size_t element_size);
OPTIONAL void *qemu_plugin_scoreboard_find(struct qemu_array *, unsigned cpu); // it may move

// What an access was.
struct qemu_value {
    int size_log;
    union {
        uint8_t byte;
        uint16_t half;
        uint32_t word;
        uint64_t doubles[2]; // the low one first
    };
};

unsigned qemu_plugin_mem_size_shift(qemu_access);
bool qemu_plugin_mem_is_store(qemu_access);
bool qemu_plugin_mem_is_big_endian(qemu_access);
OPTIONAL struct qemu_value qemu_plugin_mem_get_value(qemu_access);
struct qemu_place *qemu_plugin_get_hwaddr(qemu_access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct qemu_place *);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct qemu_place *);
