#include "formats/swo/events.h"

#include "isa/trap_causes.h"
#include "program/vectors.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_LINE = 1024,
    MAX_LABEL = 80,
    FIRST_FAULT = 3, // from HardFault to DebugMonitor, an instruction is the cause
    LAST_FAULT = 12,
};

static struct event *add(const struct swo_events *events, struct batch *batch, enum event_kind kind,
                         uint32_t flags)
{
    struct event *event = batch_add(batch, events->clock);
    event->kind = kind;
    event->flags |= flags;
    return event;
}

static void keep_as_text(struct event *event, struct batch *batch, const char *words)
{
    struct text kept = batch_keep_text(batch, text_of(words));
    event_set_text(event, batch->out_of_memory ? text_of("") : kept);
}

// ---- Samples ----

static void add_sample(struct swo_events *events, struct batch *batch,
                       const struct itm_packet *packet)
{
    struct event *event = add(events, batch, EVENT_SAMPLE, HAS_VALUE);
    event->value = 1;
    events->samples++;
    if (packet->kind != ITM_SAMPLE) {
        event_set_text(event,
                       text_of(packet->kind == ITM_SLEEP ? SAMPLE_SLEEP_NAME : "(not traced)"));
        return;
    }
    event->flags |= HAS_PC | IS_EXACT_PC;
    event->pc = packet->value;
    const struct program *program = events->reader->program;
    if (program)
        *(program_image_at(program, event->pc) ? &events->placed_samples
                                               : &events->stray_samples) += 1;
}

// ---- Exceptions ----

static void name_exception(struct event *event, struct batch *batch, unsigned number)
{
    if (vector_slot_name(number)) {
        event_set_text(event, text_of(vector_slot_name(number)));
        return;
    }
    char name[MAX_LABEL];
    bool is_irq = number >= VECTOR_FIRST_IRQ;
    snprintf(name, sizeof name, "%s %u", is_irq ? "IRQ" : "exception",
             is_irq ? number - VECTOR_FIRST_IRQ : number);
    keep_as_text(event, batch, name);
}

static void add_handler(const struct swo_events *events, struct batch *batch, enum event_kind kind,
                        unsigned number)
{
    struct event *event = add(events, batch, kind, 0);
    if (vectors_handler(events->reader->program, events->vectors, number, &event->pc))
        event->flags |= HAS_PC;
    else
        name_exception(event, batch, number);
}

// 0 if the handler is not active.
static size_t depth_of(const struct swo_events *events, unsigned number)
{
    size_t depth = events->depth;
    while (depth > 0 && events->active[depth - 1] != number)
        depth--;
    return depth;
}

static void leave_down_to(struct swo_events *events, struct batch *batch, size_t depth)
{
    while (events->depth > depth)
        add_handler(events, batch, EVENT_EXIT, events->active[--events->depth]);
}

// A chip may drop an exit without an overflow. A handler that is not known to be active was entered
// before the capture or in a gap, and so lies under all that are.
static void add_exception(struct swo_events *events, struct batch *batch,
                          const struct itm_packet *packet)
{
    unsigned number = packet->value;
    size_t depth = depth_of(events, number);
    if (packet->source == ITM_RESUMES || packet->source == ITM_EXITS || depth > 0)
        leave_down_to(events, batch,
                      packet->source == ITM_RESUMES || depth == 0 ? depth : depth - 1);
    if (packet->source != ITM_ENTERS || number == 0)
        return;
    bool is_interrupt = number < FIRST_FAULT || number > LAST_FAULT;
    struct event *trap =
        add(events, batch, EVENT_TRAP, HAS_VALUE | (is_interrupt ? IS_INTERRUPT : 0));
    trap->value = number;
    name_exception(trap, batch, number);
    add_handler(events, batch, EVENT_ENTRY, number);
    events->active[events->depth++] = (uint16_t)number;
}

// ---- Watchpoints ----

// Without `value`, it is not even known whether the access was a load or a store.
static void add_match(struct swo_events *events, struct batch *batch, unsigned comparator,
                      const struct itm_packet *value)
{
    struct swo_match match = events->matches[comparator];
    events->matches[comparator] = (struct swo_match){0};
    if (!(value || match.is_pending) ||
        !(events->reader->needs & (value ? CONTENT_MEMORY : CONTENT_MESSAGES)))
        return;
    struct event *event = add(events, batch,
                              !value            ? EVENT_MESSAGE
                              : value->is_write ? EVENT_STORE
                                                : EVENT_LOAD,
                              match.has_pc ? HAS_PC : 0);
    event->pc = match.pc;
    char label[MAX_LABEL];
    int length =
        snprintf(label, sizeof label, "comparator %u%s", comparator, value ? "" : " matched");
    bool has_address = value && (events->watched[comparator].is_known || match.address_size == 4);
    if (match.address_size > 0 && !has_address)
        snprintf(label + length, sizeof label - (size_t)length, ", address ending in 0x%0*" PRIx32,
                 2 * match.address_size, match.address);
    keep_as_text(event, batch, label);
    if (!value)
        return;
    event->flags |= HAS_VALUE | (has_address ? HAS_ADDRESS : 0);
    events->unplaced_values |= (unsigned)!has_address << comparator;
    event->size = value->size;
    event->value = value->value;
    unsigned known_bits = 8U * match.address_size;
    if (has_address)
        event->address =
            events->watched[comparator].address >> known_bits << known_bits | match.address;
}

static void take_watch(struct swo_events *events, struct batch *batch,
                       const struct itm_packet *packet)
{
    struct swo_match *match = &events->matches[packet->source];
    if (packet->kind == ITM_WATCH_VALUE) {
        add_match(events, batch, packet->source, packet);
        return;
    }
    // The packets of one access come in the order PC, address, value.
    if (packet->kind == ITM_WATCH_PC || match->address_size > 0)
        add_match(events, batch, packet->source, NULL);
    match->is_pending = true;
    if (packet->kind == ITM_WATCH_ADDRESS) {
        match->address = packet->value;
        match->address_size = packet->size;
    } else if (packet->size == 4) {
        match->has_pc = true;
        match->pc = packet->value & ~1U;
    }
}

// ---- Ports ----

static void end_line(struct swo_events *events, struct batch *batch, size_t port)
{
    struct buffer *line = &events->lines[port];
    batch->out_of_memory |= line->failed;
    if (line->length == 0)
        return;
    struct event *event = add(events, batch, EVENT_MESSAGE, HAS_ADDRESS);
    event->address = port;
    event_set_text(event, batch_keep_text(batch, buffer_text(line)));
    line->length = 0;
}

// The stream does not say whether a write is text or a number. Single bytes may be UTF-8.
static bool is_text(const struct itm_packet *packet)
{
    for (size_t i = 0; i < packet->size; i++) {
        uint8_t byte = (uint8_t)(packet->value >> 8 * i);
        bool is_layout = byte == '\n' || byte == '\r' || byte == '\t' || byte == '\033';
        if ((byte < ' ' && !is_layout) || (byte > '~' && packet->size > 1))
            return false;
    }
    return true;
}

static void add_port_write(struct swo_events *events, struct batch *batch,
                           const struct itm_packet *packet)
{
    size_t port = events->page * ITM_PORTS_IN_PAGE + packet->source;
    bool has_text = is_text(packet);
    if (!has_text)
        end_line(events, batch, port);
    struct event *event = add(events, batch, EVENT_PORT_WRITE, HAS_ADDRESS | HAS_VALUE);
    event->address = port;
    event->size = packet->size;
    event->value = packet->value;
    for (size_t i = 0; has_text && i < packet->size; i++) {
        char byte = (char)(packet->value >> 8 * i);
        if (byte != '\n' && byte != '\r')
            buffer_add_char(&events->lines[port], byte);
        if (byte == '\n' || events->lines[port].length == MAX_LINE)
            end_line(events, batch, port);
    }
}

// ---- All packets ----

static void end_matches(struct swo_events *events, struct batch *batch)
{
    for (unsigned comparator = 0; comparator < ITM_COMPARATORS; comparator++)
        add_match(events, batch, comparator, NULL);
}

// A line of text goes on, since a program waits until its port has room.
static void add_gap(struct swo_events *events, struct batch *batch, bool is_overflow)
{
    if (!is_overflow && events->is_in_gap)
        return;
    *(is_overflow ? &events->overflows : &events->damaged) += 1;
    end_matches(events, batch);
    events->depth = 0;
    event_set_text(add(events, batch, EVENT_GAP, 0),
                   text_of(is_overflow ? "overflow" : "bytes that are no packet"));
}

void swo_events_add(struct swo_events *events, struct batch *batch, const struct itm_packet *packet)
{
    switch ((enum itm_kind)packet->kind) {
    case ITM_INVALID:
    case ITM_OVERFLOW:
        add_gap(events, batch, packet->kind == ITM_OVERFLOW);
        break;
    case ITM_SYNC:
    case ITM_PAGE:
        events->page = packet->value;
        break;
    case ITM_PORT_WRITE:
        if (events->reader->needs & CONTENT_MESSAGES)
            add_port_write(events, batch, packet);
        break;
    case ITM_EXCEPTION:
        add_exception(events, batch, packet);
        break;
    case ITM_SAMPLE:
    case ITM_SLEEP:
    case ITM_HIDDEN_SAMPLE:
        add_sample(events, batch, packet);
        break;
    case ITM_WATCH_PC:
    case ITM_WATCH_ADDRESS:
    case ITM_WATCH_VALUE:
        take_watch(events, batch, packet);
        break;
    case ITM_TIMESTAMP:
    case ITM_OTHER:
        return;
    }
    events->is_in_gap = packet->kind == ITM_INVALID;
}

void swo_events_finish(struct swo_events *events, struct batch *batch)
{
    end_matches(events, batch);
    for (size_t port = 0; port < COUNT_OF(events->lines); port++)
        end_line(events, batch, port);
}

void swo_events_free(struct swo_events *events)
{
    for (size_t port = 0; port < COUNT_OF(events->lines); port++)
        buffer_free(&events->lines[port]);
}
