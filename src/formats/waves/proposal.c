// The PC is a signal that has addresses of code. Its clock and valid are those at which it follows
// the code's own flow. A pipeline has such a pair in several stages, so the one is taken beside
// which most other fields are found, and else the one with the likeliest names.
#include "formats/waves/proposal.h"

#include "base/names.h"
#include "formats/port_fit.h"

#include <sys/param.h>

enum {
    MAX_EDGES = 8192,
    MAX_ROWS = 4096,
    MAX_CLOCKS = 6,
    MAX_PCS = 256,
    MAX_FINALISTS = 12,
    MAX_CHANNELS = 4,
    LEAST_PC_WIDTH = 6,
    LEAST_STEPS = 4,
    STEPS_FOR_A_BREAK = 32,
    PIPELINE_DEPTH = 6, // an earlier stage has seen so many more instructions
};

// A signal with all its aliases, or the wires of a split bus.
struct column {
    const struct wave_signal *signal;
    ARRAY(struct column_part {
        const struct wave_history *history;
        uint32_t weight;
    })
    parts;
    uint32_t width;
    size_t changes;
    size_t rank; // for sorting: the highest first
};

struct port {
    const struct column *pc, *valid;
    const struct column *gate; // the other term, if `valid` is one of two, as in "done&!stall"
    const struct column *fields[PORT_FIELD_COUNT];
    struct flow_fit fit;
    unsigned channels, field_count;
    int likeness;
    bool is_negated, is_gate_negated; // for a reset or a stall
    bool may_stall;                   // the PC may repeat
};

// Some instructions, or clock edges.
struct rows {
    size_t count;
    size_t moments[MAX_EDGES];
    uint8_t channels[MAX_EDGES];
};

struct search {
    const struct program *program;
    size_t moments;
    ARRAY(struct column) columns;
    ARRAY(struct port) pcs, ports; // the first have no valid yet
    size_t first_moment;           // at which a PC moves
    struct rows edges, rows;
    uint16_t *edge_after; // by moment: the first that sees a change made then
    struct optional_value values[MAX_EDGES];
    struct code_at code[MAX_CHANNELS][MAX_EDGES];
    bool is_shut[MAX_EDGES]; // by the port's gate
    uint64_t row_pcs[MAX_ROWS];
    unsigned channels;
    struct column **order;
};

static bool has_any(const struct wave_signal *signal, const char *const *words)
{
    struct text name = wave_leaf_of(signal->path);
    while (*words && !text_find(name, *words))
        words++;
    return *words;
}

static int likeness_of(const struct wave_signal *signal)
{
    static const char *const ports[] = {"ret", "commit", "rvfi", "trace", "dbg", "wb", NULL};
    static const char *const fields[] = {"valid", "pc", "clk", "clock", NULL};
    return 2 * has_any(signal, ports) + has_any(signal, fields);
}

static bool add_part(struct column *column, const struct wave_signal *signal,
                     const struct wave_history *history)
{
    if (column->parts.count == 64 || signal->low_bit >= 64)
        return true;
    column->width += signal->width;
    column->changes += history->changes.count;
    return array_push(&column->parts, (struct column_part){history, signal->low_bit});
}

static bool gather_columns(struct search *search, const struct wave_signals *signals,
                           const struct map *wires_by_code)
{
    struct names keys = {0};
    bool done = true;
    for (size_t i = 0; done && i < signals->list.count; i++) {
        const struct wave_signal *signal = &signals->list.items[i];
        const struct wave_wire *wire = map_get_pointer(wires_by_code, signal->code);
        if (!wire || wire->width != signal->width)
            continue;
        const uint64_t key[] = {0, signal->code, signal->low_bit};
        size_t number;
        done =
            names_add(&keys, signal->is_bit ? signal->path : (struct text){(char *)key, sizeof key},
                      &number) &&
            (number < search->columns.count ||
             array_push(&search->columns, (struct column){signal}));
        struct column *column = done ? &search->columns.items[number] : NULL;
        if (column && (signal->is_bit || column->parts.count == 0))
            done = add_part(column, signal, wire->history);
        else if (column && likeness_of(signal) > likeness_of(column->signal))
            column->signal = signal;
    }
    names_free(&keys);
    return done;
}

// The values from before each row's moment. A signal is cut into a slice for each channel.
static void sample(struct search *search, const struct column *column, const struct rows *rows,
                   unsigned channels, bool has_weight)
{
    struct wave_word words[MAX_EDGES];
    memset(words, 0, rows->count * sizeof *words);
    bool is_split = column->parts.count > 1;
    uint32_t width = is_split ? 1 : column->width / channels;
    for (size_t i = 0; i < column->parts.count; i++) {
        const struct wave_history *history = column->parts.items[i].history;
        uint32_t weight = is_split || has_weight ? column->parts.items[i].weight : 0;
        for (size_t row = 0, seen = 0; row < rows->count; row++) {
            while (seen < history->changes.count &&
                   history->changes.items[seen].moment < rows->moments[row])
                seen++;
            struct wave_word word = {0, 1};
            if (seen > 0)
                word = wave_slice(history->changes.items[seen - 1].words,
                                  is_split ? 0 : rows->channels[row] * width, MIN(width, 64));
            words[row].bits |= word.bits << weight;
            words[row].unknown |= word.unknown << weight;
        }
    }
    for (size_t row = 0; row < rows->count; row++)
        search->values[row] = wave_number(words[row]);
}

// Looks at a signal just after its changes: for a split one, after those of its busiest wire.
static bool consider_pc(struct search *search, const struct column *column, unsigned channels)
{
    const struct wave_history *busiest = column->parts.items[0].history;
    for (size_t i = 1; i < column->parts.count; i++) {
        if (column->parts.items[i].history->changes.count > busiest->changes.count)
            busiest = column->parts.items[i].history;
    }
    struct rows *rows = &search->rows;
    rows->count = MIN(busiest->changes.count, MAX_EDGES);
    for (size_t row = 0; row < rows->count; row++) {
        rows->moments[row] = busiest->changes.items[row].moment + 1;
        rows->channels[row] = 0;
    }
    sample(search, column, rows, channels, true);
    struct flow_fit fit = {0};
    size_t first = 0;
    for (size_t row = 0; row < rows->count; row++) {
        if (!search->values[row].is_known)
            continue;
        struct code_at code = code_at(search->program, search->values[row].value);
        first = fit.steps == 0 ? row : first;
        flow_fit_add(&fit, &code);
    }
    // A channel sees only some of the instructions, and a stage some that are dropped.
    if (fit.steps < LEAST_STEPS / 2 || fit.breaks > 16 * fit.steps)
        return true;
    search->first_moment = MIN(search->first_moment, rows->moments[first - MIN(first, 2)] - 1);
    return array_push(&search->pcs, (struct port){column, .channels = channels});
}

static bool find_pcs(struct search *search)
{
    unsigned bits = 8 * isa_word_size(program_image(search->program, 0)->isa);
    search->first_moment = search->moments;
    for (size_t i = 0; i < search->columns.count && search->pcs.count < MAX_PCS; i++) {
        const struct column *column = &search->columns.items[i];
        unsigned channels = column->width % bits == 0 ? column->width / bits : 1;
        if (column->width < LEAST_PC_WIDTH || column->changes < LEAST_STEPS)
            continue;
        if ((column->width <= 64 && !consider_pc(search, column, 1)) ||
            (channels > 1 && channels <= MAX_CHANNELS && column->parts.count == 1 &&
             !consider_pc(search, column, channels)))
            return false;
    }
    return true;
}

static void find_edges(struct search *search, const struct column *clock)
{
    const struct wave_history *history = clock->parts.items[0].history;
    struct rows *edges = &search->edges;
    edges->count = 0;
    for (size_t i = 1; i < history->changes.count && edges->count < MAX_EDGES; i++) {
        const struct wave_past *past = &history->changes.items[i];
        if (past->moment > search->first_moment && past->words[0].bits &&
            !(past[-1].words[0].bits | past[-1].words[0].unknown))
            edges->moments[edges->count++] = past->moment;
    }
    for (size_t moment = 0, edge = 0; moment < search->moments; moment++) {
        edge += edge < edges->count && edges->moments[edge] == moment;
        search->edge_after[moment] = (uint16_t)edge;
    }
}

static void decode_pcs(struct search *search, const struct port *port)
{
    for (unsigned channel = 0; channel < port->channels; channel++) {
        memset(search->edges.channels, (int)channel, search->edges.count);
        sample(search, port->pc, &search->edges, port->channels, true);
        for (size_t edge = 0; edge < search->edges.count; edge++) {
            struct optional_value pc = search->values[edge];
            search->code[channel][edge] =
                pc.is_known ? code_at(search->program, pc.value) : (struct code_at){0};
        }
    }
    if (port->gate)
        sample(search, port->gate, &search->edges, 1, false);
    for (size_t edge = 0; edge < search->edges.count; edge++) {
        struct optional_value gate = search->values[edge];
        search->is_shut[edge] =
            port->gate && (!gate.is_known || gate.value == port->is_gate_negated);
    }
}

// Rates the port, after decode_pcs, and leaves its instructions in `rows`.
static void follow(struct search *search, struct port *port)
{
    const struct wave_history *valid = port->valid->parts.items[0].history;
    struct rows *rows = &search->rows;
    rows->count = 0;
    port->fit = (struct flow_fit){0};
    for (size_t i = 0; i < valid->changes.count; i++) {
        const struct wave_past *past = &valid->changes.items[i];
        struct wave_word word = past->words[0];
        uint64_t mask = port->is_negated ? ~(word.bits | word.unknown) : word.bits;
        size_t edge = search->edge_after[past->moment];
        size_t end =
            i + 1 < valid->changes.count ? search->edge_after[past[1].moment] : search->edges.count;
        for (mask &= (1U << port->channels) - 1; mask && edge < end; edge++) {
            for (uint64_t rest = search->is_shut[edge] ? 0 : mask; rest; rest &= rest - 1) {
                unsigned channel = (unsigned)__builtin_ctzll(rest);
                const struct code_at *code = &search->code[channel][edge];
                size_t repeats = port->fit.repeats;
                flow_fit_add(&port->fit, code);
                port->fit.breaks -= port->may_stall ? port->fit.repeats - repeats : 0;
                if (rows->count < MAX_ROWS && code->is_code) {
                    search->row_pcs[rows->count] = code->pc;
                    rows->moments[rows->count] = search->edges.moments[edge];
                    rows->channels[rows->count++] = (uint8_t)channel;
                }
            }
            if (port->fit.breaks > 8 + port->fit.steps / 8)
                return;
        }
    }
}

static size_t shared_scope(const struct column *one, const struct column *other)
{
    struct text a = one->signal->path, b = other->signal->path;
    size_t length = 0;
    while (length < MIN(a.length, b.length) && a.start[length] == b.start[length])
        length++;
    return length;
}

static int likeness_of_port(const struct search *search, const struct port *port)
{
    static const char *const next[] = {"next", "nxt", "npc", "wdata", NULL};
    const struct wave_signal *pc = port->pc->signal, *valid = port->valid->signal;
    return likeness_of(pc) + likeness_of(valid) - 3 * has_any(pc, next) - 2 * port->is_negated +
           text_equals(wave_scope_of(pc->path), wave_scope_of(valid->path)) +
           2 * (search->row_pcs[0] == program_image(search->program, 0)->entry);
}

// Lists the pairs of PC and valid that follow the code at the current edges.
static bool find_ports(struct search *search, const struct port *pcs, size_t pc_count,
                       bool may_stall)
{
    int64_t best = 0;
    for (size_t i = 0; i < pc_count; i++) {
        struct port port = pcs[i];
        port.may_stall = may_stall;
        if (may_stall && port.channels > 1)
            continue;
        decode_pcs(search, &port);
        for (size_t k = 0; k < 2 * search->columns.count; k++) {
            port.valid = &search->columns.items[k / 2];
            port.is_negated = k % 2;
            bool fits_width = port.channels == 1 || port.is_negated
                                  ? port.valid->width == port.channels
                                  : port.valid->width - port.channels <= 1;
            if (!fits_width || port.valid->parts.count != 1)
                continue;
            follow(search, &port);
            int64_t score = flow_fit_score(&port.fit);
            if (port.fit.steps < LEAST_STEPS || score + PIPELINE_DEPTH < best ||
                port.fit.breaks > port.fit.steps / STEPS_FOR_A_BREAK)
                continue;
            best = MAX(best, score);
            port.likeness = likeness_of_port(search, &port);
            if (!array_push(&search->ports, port))
                return false;
        }
    }
    size_t count = search->ports.count;
    search->ports.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (flow_fit_score(&search->ports.items[i].fit) + PIPELINE_DEPTH >= best)
            search->ports.items[search->ports.count++] = search->ports.items[i];
    }
    return true;
}

static int compare_ports(const void *a, const void *b)
{
    const struct port *one = a, *other = b;
    return one->fit.breaks != other->fit.breaks     ? COMPARE(one->fit.breaks, other->fit.breaks)
           : one->fit.repeats != other->fit.repeats ? COMPARE(one->fit.repeats, other->fit.repeats)
           : !one->gate != !other->gate             ? COMPARE(!other->gate, !one->gate)
           : one->field_count != other->field_count ? COMPARE(other->field_count, one->field_count)
           : one->likeness != other->likeness       ? COMPARE(other->likeness, one->likeness)
           : one->pc != other->pc                   ? COMPARE(one->pc, other->pc)
                                                    : COMPARE(one->valid, other->valid);
}

// In a stall, valid and the PC stay as they are. This finds such pairs, and then the signal that
// ends the stall. The ports are replaced.
static bool find_stalling_ports(struct search *search)
{
    struct port gated[MAX_FINALISTS];
    search->ports.count = 0;
    if (!find_ports(search, search->pcs.items, search->pcs.count, true))
        return false;
    array_sort(&search->ports, compare_ports);
    size_t count = MIN(search->ports.count, MAX_FINALISTS);
    for (size_t i = 0; i < count; i++) {
        const struct port *port = &search->ports.items[i];
        gated[i] = (struct port){port->pc, .channels = 1, .gate = port->valid,
                                 .is_gate_negated = port->is_negated};
    }
    search->ports.count = 0;
    return find_ports(search, gated, count, false);
}

static int compare_ranks(const void *a, const void *b)
{
    const struct column *one = *(struct column *const *)a, *other = *(struct column *const *)b;
    return one->rank != other->rank ? COMPARE(other->rank, one->rank) : COMPARE(one, other);
}

static void sort_by_rank(struct search *search)
{
    for (size_t i = 0; i < search->columns.count; i++)
        search->order[i] = &search->columns.items[i];
    qsort(search->order, search->columns.count, sizeof(struct column *), compare_ranks);
}

// Tries the busiest single wires. A gated clock, or another domain's, breaks the flow.
static bool find_clock(struct search *search, const struct column **clock, bool may_stall)
{
    for (size_t i = 0; i < search->columns.count; i++) {
        struct column *column = &search->columns.items[i];
        size_t bonus = wave_may_be(column->signal, PORT_CLOCK) ? 16 : 1;
        column->rank = column->width == 1 ? column->changes * bonus : 0;
    }
    sort_by_rank(search);
    size_t tried = 0, last_rank = 0, last_edge = 0;
    for (size_t i = 0; i < search->columns.count && search->order[i]->rank > 0 &&
                       tried < MAX_CLOCKS && search->ports.count == 0 && i < MAX_PCS;
         i++) {
        find_edges(search, *clock = search->order[i]);
        // A clock has a copy in each module.
        if (search->edges.count == 0 ||
            ((*clock)->rank == last_rank && search->edges.moments[0] == last_edge))
            continue;
        last_rank = (*clock)->rank;
        last_edge = search->edges.moments[0];
        tried++;
        if (!(may_stall ? find_stalling_ports(search)
                        : find_ports(search, search->pcs.items, search->pcs.count, false)))
            return false;
    }
    return true;
}

// A few repeats pass for interrupts, but would count those instructions twice.
static bool find_clock_and_ports(struct search *search, const struct column **clock)
{
    if (!find_clock(search, clock, false))
        return false;
    if (search->ports.count == 0)
        return find_clock(search, clock, true);
    array_sort(&search->ports, compare_ports);
    struct port best = search->ports.items[0];
    return best.fit.repeats == 0 ||
           (find_stalling_ports(search) && array_push(&search->ports, best));
}

static const struct optional_value *read_column(void *context, size_t index, bool is_flag)
{
    struct search *search = context;
    const struct column *column = search->order[index];
    unsigned channels = search->channels;
    unsigned width = column->width / channels;
    if (column->changes < 3 || column->width % channels != 0 ||
        (is_flag ? width != 1 : width < 4 || width > 64) ||
        (channels > 1 && column->parts.count > 1))
        return NULL;
    sample(search, column, &search->rows, channels, false);
    return search->values;
}

static bool find_fields(struct search *search, struct port *port)
{
    for (size_t i = 0; i < search->columns.count; i++)
        search->columns.items[i].rank = shared_scope(&search->columns.items[i], port->pc);
    sort_by_rank(search);
    decode_pcs(search, port);
    follow(search, port);
    search->channels = port->channels;
    size_t found[PORT_FIELD_COUNT];
    struct port_table table = {search->program,       search->row_pcs, search->rows.count,
                               search->columns.count, read_column,     search};
    if (!port_find_fields(&table, found))
        return false;
    for (size_t field = 0; field < PORT_FIELD_COUNT; field++) {
        port->fields[field] = found[field] == PORT_NO_COLUMN ? NULL : search->order[found[field]];
        port->field_count += found[field] != PORT_NO_COLUMN;
    }
    port->fields[PORT_PC] = port->pc;
    port->fields[PORT_VALID] = port->valid;
    return true;
}

// The shortest tail of the path that means this signal.
static struct text short_name(const struct wave_signals *signals, const struct wave_signal *signal,
                              enum port_field field)
{
    struct text path = signal->path, tail = wave_leaf_of(path);
    for (struct wave_bus bus; tail.start > path.start;) {
        if (wave_find_bus(signals, tail, field, &bus, &(struct error){0}) &&
            bus.parts[0].signal->code == signal->code)
            break;
        tail = text_between(wave_leaf_of(text_between(path.start, tail.start - 1)).start,
                            text_end(path));
    }
    return tail;
}

// "done&!stall" reads better than "!stall&done".
static void add_condition(struct buffer *value, const struct wave_signals *signals,
                          const struct port *port)
{
    const struct column *terms[] = {port->gate, port->valid};
    const bool are_negated[] = {port->is_gate_negated, port->is_negated};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        size_t k = i ^ port->is_gate_negated;
        if (!terms[k])
            continue;
        buffer_printf(value, "%s%s", value->length > 0 ? "&" : "", are_negated[k] ? "!" : "");
        buffer_add_text(value, short_name(signals, terms[k]->signal, PORT_VALID));
    }
}

static void add_options(const struct wave_signals *signals, const struct port *port,
                        enum port_field end, struct buffer *options)
{
    for (enum port_field field = 0; field < end; field++) {
        if (!port->fields[field])
            continue;
        struct buffer value = {0};
        if (field == PORT_VALID)
            add_condition(&value, signals, port);
        else
            buffer_add_text(&value, short_name(signals, port->fields[field]->signal, field));
        settings_add_option(options, port_field_names[field], buffer_text(&value));
        options->failed |= value.failed;
        buffer_free(&value);
    }
}

static bool search_port(struct search *search, const struct wave_signals *signals, uint32_t lacking,
                        struct buffer *options)
{
    const struct column *clock = NULL;
    search->order = calloc(search->columns.count + 1, sizeof(struct column *));
    search->edge_after = calloc(search->moments + 1, sizeof *search->edge_after);
    if (!search->order || !search->edge_after || !find_pcs(search) ||
        !find_clock_and_ports(search, &clock))
        return false;
    array_sort(&search->ports, compare_ports);
    search->ports.count = MIN(search->ports.count, MAX_FINALISTS);
    for (size_t i = 0; i < search->ports.count; i++) {
        if (!find_fields(search, &search->ports.items[i]))
            return false;
        search->ports.items[i].fields[PORT_CLOCK] = clock;
    }
    array_sort(&search->ports, compare_ports);
    // Naming the PC of a core with RVFI would lose the rest of that.
    if (search->ports.count > 0)
        add_options(signals, search->ports.items,
                    lacking == PORT_BIT(PORT_CLOCK) ? PORT_VALID : PORT_FIELD_COUNT, options);
    return !options->failed;
}

bool wave_propose(const struct program *program, const struct wave_signals *signals,
                  const struct map *wires_by_code, size_t moments, uint32_t lacking,
                  struct buffer *options)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return false;
    search->program = program;
    search->moments = moments;
    bool done = gather_columns(search, signals, wires_by_code) &&
                search_port(search, signals, lacking, options);
    for (size_t i = 0; i < search->columns.count; i++)
        free(search->columns.items[i].parts.items);
    free(search->columns.items);
    free(search->pcs.items);
    free(search->ports.items);
    free(search->edge_after);
    free(search->order);
    free(search);
    return done;
}
