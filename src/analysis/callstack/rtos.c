// A kernel is told a task's name, function and parameter when it makes the task. They are read from
// the registers at that call, or else from the constants in the code that makes it. The name's text
// comes from the ELF file.
#include "analysis/callstack/ahead.h"
#include "analysis/callstack/constants.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_CREATIONS = 1024, // one more forgets the oldest
    LONGEST_NAME = 64,
    LARGEST_CONTEXT = 1024,
};

enum argument {
    NO_ARGUMENT,
    FIRST,
    SECOND,
    THIRD,
    FOURTH,
    FIFTH,
};

// Which argument has what. A function without `function` adds to the task with that handle, or
// without `handle` to the latest one.
static const struct creator {
    const char *symbol;
    uint8_t function, name, parameter, stack_top, handle;
    bool is_internal; // only the kernel calls it, and passes on what it was given
} creators[] = {
    // FreeRTOS
    {"xTaskCreate", FIRST, SECOND, FOURTH},
    {"xTaskCreateStatic", FIRST, SECOND, FOURTH},
    {"xTaskCreateAffinitySet", FIRST, SECOND, FOURTH},
    {"xTaskCreateStaticAffinitySet", FIRST, SECOND, FOURTH},
    {"pxPortInitialiseStack", .stack_top = FIRST, .is_internal = true},
    // ThreadX
    {"_tx_thread_create", THIRD, SECOND, FOURTH},
    {"_txe_thread_create", THIRD, SECOND, FOURTH},
    // Zephyr
    {"z_setup_new_thread", FOURTH, .parameter = FIFTH, .handle = FIRST, .is_internal = true},
    {"z_impl_k_thread_name_set", .name = SECOND, .handle = FIRST},
};

// Tasks that a kernel makes for itself.
static const struct {
    const char *function, *name;
} own_tasks[] = {
    {"prvIdleTask", "IDLE"},
    {"prvTimerTask", "Tmr Svc"},
    {"_tx_timer_thread_entry", "System Timer Thread"},
    {"bg_thread_main", "main"},
};

bool is_common_entry(const struct function *function)
{
    static const char *const entries[] = {
        "vPortTaskWrapper",
        "tx_thread_shell_entry",
        "z_thread_entry",
        "z_thread_entry_wrapper",
        "arch_user_mode_enter",
        "clone",
        "clone3",
        "thread_start",
        "start_thread",
        "start_context",
        "startcontext",
    };
    if (!function->symbol)
        return function->kind == FUNCTION_NAMELESS && function->image;
    const char *name = function->symbol + strspn(function->symbol, "_");
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(name, entries[i]) == 0)
            return true;
    }
    return false;
}

// ThreadX's, except on Cortex-M, where it is a handler of its own.
bool is_shared_scheduler(const struct stacks *stacks, const struct flow_node *node)
{
    const char *symbol = node ? node->function->symbol : NULL;
    return symbol && symbol[0] == '_' && !isa_info(stacks->code->isa)->handlers_return_normally &&
           (text_starts_with(text_of(symbol), "_tx_thread_schedule") ||
            strcmp(symbol, "_tx_thread_synch_return") == 0);
}

// A printable string of the ELF file, or an empty text.
static struct text string_at(const struct program *program, uint64_t address)
{
    struct text bytes = program_bytes(program, address);
    size_t length = 0;
    while (length < bytes.length && length < LONGEST_NAME && isprint((uint8_t)bytes.start[length]))
        length++;
    bool is_whole = address != 0 && length < bytes.length && bytes.start[length] == '\0';
    return (struct text){bytes.start, is_whole ? length : 0};
}

struct search {
    struct task_names *names;
    struct program *program;
    ARRAY(const char *) static_threads; // their symbols
    bool is_zephyr, failed;
};

static bool note_creator(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    search->is_zephyr |= symbol->name[0] == 'z' && strcmp(symbol->name, "z_thread_entry") == 0;
    for (size_t i = 0; i < COUNT_OF(creators); i++) {
        if (symbol->name[0] == creators[i].symbol[0] &&
            strcmp(symbol->name, creators[i].symbol) == 0)
            search->failed |= !map_put(&search->names->creators, symbol->start, i + 1);
    }
    return !search->failed;
}

static bool note_static_thread(void *context, const struct variable *variable)
{
    struct search *search = context;
    if (text_starts_with(text_of(variable->symbol), "_k_thread_data_"))
        search->failed = !array_push(&search->static_threads, variable->symbol);
    return !search->failed;
}

// What a field holds in the ELF file; 0 without debug info.
static uint64_t initial_value(struct program *program, const char *symbol, const char *field)
{
    char path[4 * LONGEST_NAME];
    struct variable variable;
    struct error unused;
    snprintf(path, sizeof path, "%s.%s", symbol, field);
    if (!program_variable_named(program, path, &variable, &unused) || variable.field_size > 8)
        return 0;
    struct text bytes = program_bytes(program, variable.field_start);
    struct cursor cursor =
        cursor_over(bytes.start, bytes.length, program_image(program, 0)->big_endian);
    return cursor_unsigned(&cursor, (unsigned)variable.field_size);
}

// Zephyr's K_THREAD_DEFINE leaves all that is needed in the ELF file.
static bool add_static_thread(struct task_names *names, struct program *program, const char *symbol)
{
    uint64_t mask = instruction_address_mask(program_image(program, 0)->isa);
    struct creation creation = {
        .name = string_at(program, initial_value(program, symbol, "init_name")),
        .function = initial_value(program, symbol, "init_entry") & mask,
        .parameter = initial_value(program, symbol, "init_p1"),
        .handle = initial_value(program, symbol, "init_thread"),
        .has_parameter = true,
    };
    return !creation.function || array_push(&names->creations, creation);
}

bool rtos_find(struct task_names *names, struct program *program)
{
    struct search search = {names, program};
    struct error unused;
    program_each_symbol(program, note_creator, &search);
    if (search.is_zephyr && !program_each_variable(program, note_static_thread, &search, &unused))
        search.failed = true;
    for (size_t i = 0; i < search.static_threads.count && i < MAX_CREATIONS && !search.failed; i++)
        search.failed = !add_static_thread(names, program, search.static_threads.items[i]);
    free(search.static_threads.items);
    return !search.failed;
}

// The argument's value before `to`. False, and 0, if the trace does not show it.
static bool read_argument(const struct stacks *stacks, const struct flow_node *to,
                          enum argument argument, uint64_t *value)
{
    const struct isa_info *isa = isa_info(stacks->code->isa);
    const struct hart_internal *hart = stacks->hart->internal;
    *value = 0;
    if (argument == NO_ARGUMENT || argument > isa->argument_count)
        return false;
    unsigned index = argument - FIRST;
    const struct event *shown = ahead_register(stacks, to, isa->first_argument + index);
    if (!shown && (hart->misses_writes || !(hart->arguments.known >> index & 1)))
        return false;
    *value = low_bytes(shown ? shown->value : hart->arguments.values[index], isa->word_size);
    return true;
}

static void forget_creation(struct task_names *names, size_t index)
{
    for (names->creations.count--; index < names->creations.count; index++)
        names->creations.items[index] = names->creations.items[index + 1];
}

// The latest with that handle, or of all for 0; or NULL.
static struct creation *find_creation(const struct task_names *names, uint64_t handle)
{
    for (size_t i = names->creations.count; i-- > 0;) {
        if (!handle || names->creations.items[i].handle == handle)
            return &names->creations.items[i];
    }
    return NULL;
}

// The arguments of one call of a creator.
struct call {
    const struct stacks *stacks;
    const struct flow_node *to;
    struct known_registers constants;
};

static bool call_argument(const struct call *call, enum argument argument, uint64_t *value)
{
    const struct isa_info *isa = isa_info(call->stacks->code->isa);
    if (read_argument(call->stacks, call->to, argument, value))
        return true;
    unsigned number = isa->first_argument + argument - FIRST;
    if (argument == NO_ARGUMENT || argument > isa->argument_count ||
        !registers_know(&call->constants, number))
        return false;
    *value = call->constants.values[number];
    return true;
}

static const struct creator *creator_at(const struct task_names *names, uint64_t pc)
{
    uint64_t number = map_get(&names->creators, pc);
    return number ? &creators[number - 1] : NULL;
}

void rtos_note_creation(struct stacks *stacks, const struct flow_node *to)
{
    struct task_names *names = &stacks->internal->task_names;
    const struct creator *creator = creator_at(names, to->site->pc);
    const struct stack_frame *frame = task_top(stacks->hart->task);
    const struct site *site = frame->home == to->function ? frame->call_site : NULL;
    const struct creator *caller = site ? creator_at(names, site->function->start) : NULL;
    if (caller && caller->function && creator->function)
        return; // its caller has only checked the arguments
    struct call call = {stacks, to};
    if (site && !creator->is_internal)
        stacks->internal->failed |=
            !constants_at(&names->constants, stacks->code, site, &call.constants);
    struct creation seen = {0};
    uint64_t name;
    call_argument(&call, creator->name, &name);
    call_argument(&call, creator->stack_top, &seen.stack_top);
    call_argument(&call, creator->handle, &seen.handle);
    seen.name = string_at(stacks->code->program, name);
    seen.has_parameter = call_argument(&call, creator->parameter, &seen.parameter);
    struct creation *known = find_creation(names, seen.handle);
    if (call_argument(&call, creator->function, &seen.function) ||
        (creator->function && !creator->is_internal)) {
        seen.function &= stacks->address_mask;
        if (known && seen.handle && known->function == seen.function)
            return; // a static thread
        if (names->creations.count == MAX_CREATIONS)
            forget_creation(names, 0);
        stacks->internal->failed |= !array_push(&names->creations, seen);
        names->forger = stacks->hart->task;
        return;
    }
    if (known && seen.stack_top && !known->stack_top)
        known->stack_top = seen.stack_top;
    if (known && seen.handle && seen.name.length > 0)
        known->name = seen.name;
}

void rtos_note_context(struct stacks *stacks, uint64_t address, bool is_restore)
{
    struct task_names *names = &stacks->internal->task_names;
    const struct task *task = stacks->hart->task;
    if (is_restore) {
        names->restorer = stacks->hart;
        names->restored = address;
    }
    if (is_restore || !task || task != names->forger || task->internal->traps.count > 0)
        return;
    struct creation *latest = find_creation(names, 0);
    if (latest)
        latest->context = address;
    names->forger = NULL;
}

// The one on whose stack the latest context of this hart lay, or NULL.
static const struct creation *find_restored(const struct stacks *stacks)
{
    const struct task_names *names = &stacks->internal->task_names;
    const struct creation *nearest = NULL;
    uint64_t least = LARGEST_CONTEXT;
    for (size_t i = 0; i < names->creations.count && names->restorer == stacks->hart; i++) {
        const struct creation *each = &names->creations.items[i];
        uint64_t distance = address_distance(each->context, names->restored);
        if (each->context && distance < least) {
            nearest = each;
            least = distance;
        }
    }
    return nearest;
}

size_t rtos_count_creations(const struct stacks *stacks, const struct flow_node *entry)
{
    const struct task_names *names = &stacks->internal->task_names;
    size_t count = 0;
    for (size_t i = 0; i < names->creations.count; i++)
        count += names->creations.items[i].function == entry->pc;
    return count;
}

// NULL if there is none, or if several with different names fit. One whose function is not known
// may be any task.
static struct creation *match_creation(struct stacks *stacks, const struct flow_node *entry,
                                       bool is_fed)
{
    const struct task_names *names = &stacks->internal->task_names;
    uint64_t parameter = 0, sp = 0;
    bool has_parameter = is_fed && read_argument(stacks, entry, FIRST, &parameter);
    const struct event *shown = is_fed ? ahead_register(stacks, entry, stacks->sp_register) : NULL;
    if (shown || (is_fed && stacks->hart->internal->sees_sp_writes))
        sp = shown ? shown->value & stacks->address_mask : stacks->hart->sp;
    const struct creation *restored = find_restored(stacks);
    struct creation *best = NULL;
    int best_fit = -1;
    bool is_ambiguous = false;
    for (size_t i = 0; i < names->creations.count; i++) {
        struct creation *each = &names->creations.items[i];
        if (each->function != entry->pc && each->function != 0)
            continue;
        int fit = 2 * (each == restored ||
                       (sp && address_distance(sp, each->stack_top) <= SP_TOLERANCE)) +
                  (has_parameter && each->has_parameter && each->parameter == parameter);
        if (fit > best_fit) {
            best = each;
            best_fit = fit;
            is_ambiguous = false;
        } else if (fit == best_fit) {
            is_ambiguous |= !text_equals(each->name, best->name);
        }
    }
    return is_ambiguous ? NULL : best;
}

struct text rtos_claim_name(struct stacks *stacks, const struct flow_node *entry, bool is_fed)
{
    struct creation *creation = match_creation(stacks, entry, is_fed);
    struct text name = creation && creation->function ? creation->name : text_of("");
    struct task_names *names = &stacks->internal->task_names;
    if (creation)
        forget_creation(names, (size_t)(creation - names->creations.items));
    for (size_t i = 0; i < COUNT_OF(own_tasks) && name.length == 0; i++) {
        if (function_has_name(entry->function, own_tasks[i].function))
            name = text_of(own_tasks[i].name);
    }
    return name;
}
