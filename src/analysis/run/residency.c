#include "analysis/run/residency.h"

#include "analysis/run/bias_evidence.h"
#include "base/map.h"
#include "isa/linkage.h"
#include "program/linked.h"
#include "trace/mapping.h"

#include <stdlib.h>
#include <sys/param.h>

// An image that shares addresses with another.
struct contender {
    const struct image *image;
    uint64_t bias;
    uint16_t number;
    uint64_t announced; // when its latest mapping event was inserted, on `clock`; or 0
    bool is_possible;   // during a decision
};

struct residency {
    ARRAY(struct contender) contenders;
    uint64_t lowest, highest; // of their addresses
    uint64_t address_mask, clock, guesses;
    uint32_t space_register;
    bool has_space_register;

    struct map spaces;    // the value of that register plus one, by hart
    struct map residents; // the contender last seen, by address space and first contender there
    struct map visitors;  // the contender that ran each hart's latest step, if one did

    ARRAY(struct event) queue;
    struct buffer held_text; // of the events in the queue, between two batches
};

static bool is_contested(const struct program *program, const struct image *image)
{
    for (size_t i = 0; image->is_pinned && image->module && i < program_image_count(program); i++) {
        const struct image *other = program_image(program, i);
        if (other->is_pinned && other->module != image->module &&
            images_overlap(image, image_load_bias(image), other, image_load_bias(other)))
            return true;
    }
    return false;
}

bool residency_is_needed(const struct program *program)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        if (is_contested(program, program_image(program, i)))
            return true;
    }
    return false;
}

struct residency *residency_create(const struct program *program)
{
    struct residency *residency = calloc(1, sizeof *residency);
    if (!residency)
        return NULL;
    enum isa isa = program_image(program, 0)->isa;
    residency->lowest = UINT64_MAX;
    residency->address_mask = instruction_address_mask(isa);
    residency->has_space_register = isa_address_space_register(isa, &residency->space_register);
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        struct contender contender = {image, image_load_bias(image), (uint16_t)(i + 1)};
        if (!is_contested(program, image))
            continue;
        if (!array_push(&residency->contenders, contender)) {
            residency_free(residency);
            return NULL;
        }
        residency->lowest = MIN(residency->lowest, image->code_start + contender.bias);
        residency->highest = MAX(residency->highest, image->code_end + contender.bias);
    }
    return residency;
}

void residency_free(struct residency *residency)
{
    if (!residency)
        return;
    free(residency->contenders.items);
    map_free(&residency->spaces);
    map_free(&residency->residents);
    map_free(&residency->visitors);
    free(residency->queue.items);
    buffer_free(&residency->held_text);
    free(residency);
}

unsigned residency_needs(const struct residency *residency)
{
    return CONTENT_OPCODES | CONTENT_TRAPS |
           (residency->has_space_register ? CONTENT_REGISTERS : 0);
}

uint64_t residency_guesses(const struct residency *residency)
{
    return residency->guesses;
}

static struct contender *contenders_end(const struct residency *residency)
{
    return residency->contenders.items + residency->contenders.count;
}

static bool holds(const struct contender *contender, uint64_t pc)
{
    return linked_has_code(contender->image, pc - contender->bias);
}

// The first contender that has code at the event's address, or NULL.
static struct contender *first_holder(const struct residency *residency, const struct event *event)
{
    uint64_t pc = event->pc & residency->address_mask;
    if (!bias_evidence_is_in_code(event) || pc < residency->lowest || pc >= residency->highest)
        return NULL;
    for (struct contender *each = residency->contenders.items; each < contenders_end(residency);
         each++) {
        if (holds(each, pc))
            return each;
    }
    return NULL;
}

// Never 0, which stands for a hart whose space is not known.
static uint64_t space_of(const struct event *event)
{
    return event->value + 1 ? event->value + 1 : 1;
}

static bool switches_space(const struct residency *residency, const struct event *event)
{
    bool is_write = event->kind == EVENT_REGISTER_WRITE;
    if (!(is_write || event->kind == EVENT_REGISTER_VALUE) || !residency->has_space_register ||
        event->register_id != residency->space_register || !(event->flags & HAS_VALUE))
        return false;
    // A dump shows the register again and again.
    return is_write || map_get(&residency->spaces, event->hart) != space_of(event);
}

// The evidence of the step at this index. False if it has an instruction without an opcode, whose
// successor has not come yet.
static bool find_evidence(const struct residency *residency, size_t index,
                          struct bias_evidence *evidence)
{
    const struct event *event = &residency->queue.items[index];
    *evidence = (struct bias_evidence){.address = event->pc & residency->address_mask,
                                       .detail = event->opcode,
                                       .kind = EVIDENCE_SAMPLE,
                                       .size = event->size,
                                       .is_thumb = event->flags & IS_THUMB};
    if (event->kind == EVENT_ENTRY)
        evidence->kind = EVIDENCE_FUNCTION;
    else if (event->kind == EVENT_INSTRUCTION && (event->flags & HAS_OPCODE))
        evidence->kind = EVIDENCE_OPCODE;
    if (event->kind != EVENT_INSTRUCTION || (event->flags & (HAS_OPCODE | IS_UNRETIRED)))
        return true;
    for (size_t i = index + 1; i < index + RESIDENCY_LOOK_AHEAD; i++) {
        if (i == residency->queue.count)
            return false;
        const struct event *next = &residency->queue.items[i];
        if (event_breaks_flow(next) || (next->hart == event->hart && next->kind == EVENT_TRAP))
            break;
        if (next->hart == event->hart && next->kind == EVENT_INSTRUCTION) {
            evidence->kind = EVIDENCE_FLOW;
            evidence->detail = next->pc & residency->address_mask;
            break;
        }
    }
    return true;
}

static bool agrees(const struct contender *contender, const struct bias_evidence *evidence)
{
    return holds(contender, evidence->address) &&
           bias_evidence_weigh(evidence, contender->image, contender->bias) !=
               EVIDENCE_CONTRADICTED;
}

// Rules out those that disagree, unless all do: that is patched code, or a trap that is not shown.
static void narrow(struct residency *residency, const struct bias_evidence *evidence, size_t *count)
{
    size_t agreeing = 0;
    struct contender *first = residency->contenders.items, *end = contenders_end(residency);
    for (struct contender *each = first; each < end; each++)
        agreeing += each->is_possible && agrees(each, evidence);
    if (agreeing == 0 || agreeing == *count)
        return;
    *count = agreeing;
    for (struct contender *each = first; each < end; each++)
        each->is_possible = each->is_possible && agrees(each, evidence);
}

static bool starts_possible_function(const struct residency *residency, uint64_t pc)
{
    for (const struct contender *each = residency->contenders.items;
         each < contenders_end(residency); each++) {
        struct symbol function = linked_function(each->image, pc - each->bias);
        if (each->is_possible && function.name && function.start == pc - each->bias)
            return true;
    }
    return false;
}

// Leaves `count` contenders possible for the step at `index`. False if more events could tell more.
// The look ends where the images may have been swapped: at a new call from outside them.
static bool look_ahead(struct residency *residency, size_t index, size_t *count)
{
    const struct event *step = &residency->queue.items[index];
    *count = 0;
    for (struct contender *each = residency->contenders.items; each < contenders_end(residency);
         each++)
        *count += each->is_possible = holds(each, step->pc & residency->address_mask);
    bool has_left = false;
    for (size_t i = index; *count > 1 && i < index + RESIDENCY_LOOK_AHEAD; i++) {
        if (i == residency->queue.count)
            return false;
        const struct event *event = &residency->queue.items[i];
        if (event_breaks_flow(event) ||
            (event->hart == step->hart && switches_space(residency, event)))
            break;
        if (event->hart != step->hart || !bias_evidence_is_in_code(event))
            continue;
        bool was_away = has_left;
        if ((has_left = !first_holder(residency, event)))
            continue;
        struct bias_evidence evidence;
        if (!find_evidence(residency, i, &evidence))
            return false;
        if (was_away && starts_possible_function(residency, evidence.address))
            break;
        narrow(residency, &evidence, count);
    }
    return true;
}

// Whether the stages that follow take the PC for this contender's.
static bool is_announced(const struct residency *residency, const struct contender *contender,
                         uint64_t pc)
{
    for (const struct contender *each = residency->contenders.items;
         each < contenders_end(residency); each++) {
        if (each->announced > contender->announced && holds(each, pc))
            return false;
    }
    return contender->announced > 0;
}

// Of those that are possible, the one last seen there, or else the first.
static struct contender *choose(struct residency *residency, const struct event *step, size_t count)
{
    uint64_t key = map_get(&residency->spaces, step->hart) * UINT64_C(0x9e3779b97f4a7c15) +
                   first_holder(residency, step)->number;
    struct contender *chosen = map_get_pointer(&residency->residents, key);
    if (chosen && chosen->is_possible)
        return chosen;
    residency->guesses += count > 1;
    for (chosen = residency->contenders.items; !chosen->is_possible;)
        chosen++;
    return map_put_pointer(&residency->residents, key, chosen) ? chosen : NULL;
}

enum outcome {
    DELIVER,
    WAIT,
    NO_MEMORY
};

static enum outcome take_step(struct residency *residency, size_t index, struct batch *batch)
{
    const struct event *step = &residency->queue.items[index];
    if (!first_holder(residency, step)) {
        map_remove(&residency->visitors, step->hart);
        return DELIVER;
    }
    struct bias_evidence evidence;
    if (!find_evidence(residency, index, &evidence) && !batch->is_last)
        return WAIT;
    struct contender *visitor = map_get_pointer(&residency->visitors, step->hart);
    if (!visitor || !agrees(visitor, &evidence)) {
        size_t count;
        if (!look_ahead(residency, index, &count) && !batch->is_last)
            return WAIT;
        visitor = choose(residency, step, count);
        if (!visitor || !map_put_pointer(&residency->visitors, step->hart, visitor))
            return NO_MEMORY;
    }
    if (!is_announced(residency, visitor, evidence.address)) {
        visitor->announced = ++residency->clock;
        struct event *mapping =
            batch_add_mapping(batch, step->hart, text_of(visitor->image->path), visitor->bias);
        mapping->flags |= IS_INFERRED;
        mapping->image = visitor->number;
    }
    return DELIVER;
}

static enum outcome take_event(struct residency *residency, size_t index, struct batch *batch)
{
    const struct event *event = &residency->queue.items[index];
    if (bias_evidence_is_in_code(event))
        return take_step(residency, index, batch);
    // What the trace maps itself may cover what was announced.
    for (size_t i = 0; event->kind == EVENT_MAPPING && i < residency->contenders.count; i++)
        residency->contenders.items[i].announced = 0;
    if (!switches_space(residency, event))
        return DELIVER;
    map_remove(&residency->visitors, event->hart);
    return map_put(&residency->spaces, event->hart, space_of(event)) ? DELIVER : NO_MEMORY;
}

// Keeps the events from `first` on, with their text.
static bool hold_back(struct residency *residency, size_t first)
{
    struct event *events = residency->queue.items;
    residency->queue.count -= first;
    residency->held_text.length = 0;
    for (size_t i = 0; i < residency->queue.count; i++) {
        events[i] = events[first + i];
        buffer_add_text(&residency->held_text, event_text(&events[i]));
    }
    return !residency->held_text.failed;
}

static bool fill_queue(struct residency *residency, struct batch *batch)
{
    const char *text = batch_keep_text(batch, buffer_text(&residency->held_text)).start;
    if (batch->out_of_memory || !array_reserve(&residency->queue, batch->events.count))
        return false;
    for (size_t i = 0; i < residency->queue.count; i++) {
        struct event *event = &residency->queue.items[i];
        event->text = event->text ? text : NULL;
        text += event->text_length;
    }
    for (size_t i = 0; i < batch->events.count; i++)
        residency->queue.items[residency->queue.count++] = batch->events.items[i];
    batch->events.count = 0;
    return true;
}

bool residency_apply(struct residency *residency, struct batch *batch)
{
    if (!fill_queue(residency, batch))
        return false;
    enum outcome outcome = DELIVER;
    size_t next = 0;
    while (next < residency->queue.count &&
           (outcome = take_event(residency, next, batch)) == DELIVER)
        batch_add(batch, residency->queue.items[next++]);
    return outcome != NO_MEMORY && hold_back(residency, next) && !batch->out_of_memory;
}
