// The packets of "GDB Remote Serial Protocol" in GDB's manual that a recorded run can answer.
#include "views/gdb/session.h"
#include "views/gdb/target.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    MAX_POINTS = 4096,
    LLDB_CACHE_LINE = 512,
    LOADS = 1 << ENTRY_LOAD,
    STORES = 1 << ENTRY_STORE,
};

static bool parse_thread(const struct gdb_session *session, struct text words, size_t *index)
{
    uint64_t id;
    if (!text_take_hex(&words, &id) || words.length > 0)
        return false;
    for (size_t i = 0; i < session->machine->threads.count; i++) {
        if (session->machine->threads.items[i].id == id) {
            *index = i;
            return true;
        }
    }
    return false;
}

static void add_thread(struct gdb_session *session, size_t index)
{
    buffer_add_hex(&session->reply, session->machine->threads.items[index].id);
}

static bool take_pair(struct text *words, uint64_t *first, uint64_t *second)
{
    return text_take_hex(words, first) && text_take(words, ",") && text_take_hex(words, second);
}

static bool say_ok(struct gdb_session *session)
{
    buffer_add(&session->reply, "OK");
    return true;
}

static void add_stop(struct gdb_session *session, struct stop_reason stop, bool is_backward)
{
    struct buffer *reply = &session->reply;
    buffer_add(reply, "T05thread:");
    add_thread(session, session->current);
    buffer_add_char(reply, ';');
    if (stop.is_at_limit)
        buffer_add(reply, is_backward ? "replaylog:begin;" : "replaylog:end;");
    if (stop.watch) {
        unsigned kinds = stop.watch->kinds;
        buffer_add(reply, kinds == STORES ? "watch:" : kinds == LOADS ? "rwatch:" : "awatch:");
        buffer_add_hex(reply, stop.address);
        buffer_add_char(reply, ';');
    }
}

static bool tell_stop(struct gdb_session *session, struct text words)
{
    struct machine *machine = session->machine;
    uint32_t hart = journal_step(&machine->journal, machine->position).at->hart;
    session->current = machine_running_thread(machine, hart);
    add_stop(session, (struct stop_reason){.hart = hart}, false);
    return words.length == 0;
}

static bool resume(struct gdb_session *session, struct resume_request request, size_t index)
{
    session->current = index;
    request.points = session->points.items;
    request.point_count = session->points.count;
    add_stop(session, machine_resume_thread(session->machine, request, &session->current),
             request.is_backward);
    return true;
}

// "c", "s", "bc" and "bs", for the thread that "Hc" chose.
static bool resume_chosen(struct gdb_session *session, struct text words)
{
    struct resume_request request = {.is_backward = text_take(&words, "b"),
                                     .is_alone = session->resumed};
    request.is_single_step = text_is(words, "s");
    return (request.is_single_step || text_is(words, "c")) &&
           resume(session, request, session->resumed ? session->resumed - 1 : session->current);
}

// "s:2;c". A recorded run cannot take a signal, so "C05" is "c".
static bool resume_by_actions(struct gdb_session *session, struct text words)
{
    struct resume_request request = {0};
    size_t index = session->current, count = 0;
    for (struct text thread, action; text_take_until(&words, ';', &thread); count++) {
        if (!text_take_until(&thread, ':', &action) || action.length == 0)
            return false;
        int letter = tolower((unsigned char)action.start[0]);
        bool steps = letter == 's';
        bool is_for_all = thread.length == 0 || text_is(thread, "-1");
        if (!steps && letter != 'c')
            return false;
        if (!is_for_all && !request.is_single_step && !parse_thread(session, thread, &index))
            return false;
        request.is_single_step |= steps;
        request.is_alone = count == 0 && !is_for_all;
    }
    return count > 0 && resume(session, request, index);
}

static bool is_any_thread(struct text words)
{
    return text_is(words, "0") || text_is(words, "-1");
}

static bool choose_current(struct gdb_session *session, struct text words)
{
    return (is_any_thread(words) || parse_thread(session, words, &session->current)) &&
           say_ok(session);
}

static bool choose_resumed(struct gdb_session *session, struct text words)
{
    size_t index = 0;
    if (!is_any_thread(words) && !parse_thread(session, words, &index))
        return false;
    session->resumed = is_any_thread(words) ? 0 : index + 1;
    return say_ok(session);
}

static bool check_thread(struct gdb_session *session, struct text words)
{
    size_t index;
    return parse_thread(session, words, &index) && machine_has_thread(session->machine, index) &&
           say_ok(session);
}

// "qfThreadInfo" for the first, "qsThreadInfo" for each further one.
static bool list_thread(struct gdb_session *session, struct text words)
{
    const struct machine *machine = session->machine;
    size_t *next = &session->listed_threads;
    if (text_starts_with(words, "qf"))
        *next = 0;
    while (*next < machine->threads.count && !machine_has_thread(machine, *next))
        ++*next;
    buffer_add_char(&session->reply, *next < machine->threads.count ? 'm' : 'l');
    if (*next < machine->threads.count)
        add_thread(session, (*next)++);
    return true;
}

static bool name_thread(struct gdb_session *session, struct text words)
{
    size_t index;
    if (!parse_thread(session, words, &index))
        return false;
    gdb_add_thread_name(&session->scratch, session->machine, index);
    gdb_add_hex(&session->reply, buffer_text(&session->scratch));
    return true;
}

static bool read_registers(struct gdb_session *session, struct text words)
{
    gdb_add_registers(&session->reply, session->machine, session->current);
    return words.length == 0;
}

// LLDB takes "xx" for a value, so it gets an error for an unknown register. But an error for its
// first request, which is a trial, would make it give this packet up.
static bool read_register(struct gdb_session *session, struct text words)
{
    uint64_t number;
    bool allows_unknown = !session->is_lldb || !session->has_read_register;
    session->has_read_register = true;
    return text_take_hex(&words, &number) && words.length == 0 &&
           gdb_add_register(&session->reply, session->machine, session->current, number) &&
           (allows_unknown || !text_starts_with(buffer_text(&session->reply), "x"));
}

// Only LLDB asks.
static bool describe_host(struct gdb_session *session, struct text words)
{
    if (!session->is_lldb)
        warner_note(&session->machine->run->warner,
                    "LLDB shows unknown bytes as 0xcc, unless it has 'settings set "
                    "target.process.disable-memory-cache true'");
    session->is_lldb = true;
    buffer_printf(&session->reply, "ptrsize:%u;endian:%s;watchpoint_exceptions_received:before;",
                  session->machine->word_size, session->machine->big_endian ? "big" : "little");
    return words.length == 0;
}

static bool read_memory(struct gdb_session *session, struct text words)
{
    uint64_t address, size;
    if (!take_pair(&words, &address, &size))
        return false;
    // LLDB reads whole lines of its cache, and loses all of one that is cut short.
    bool is_line = session->is_lldb && size == LLDB_CACHE_LINE && address % size == 0;
    size_t known = machine_add_memory(session->machine, address, MIN(size, GDB_PACKET_SIZE / 2),
                                      is_line ? "\xcc" : NULL, &session->scratch);
    gdb_add_hex(&session->reply, buffer_text(&session->scratch));
    return known > 0;
}

static bool read_description(struct gdb_session *session, struct text words)
{
    uint64_t offset, size;
    if (!text_take(&words, "target.xml:") || !take_pair(&words, &offset, &size))
        return false;
    gdb_add_description(&session->scratch, session->machine);
    struct text rest = buffer_text(&session->scratch);
    rest = text_after(rest, MIN(offset, rest.length));
    buffer_add_char(&session->reply, size < rest.length ? 'm' : 'l');
    buffer_add_bytes(&session->reply, rest.start, MIN(size, rest.length));
    return true;
}

static bool tell_bias(struct gdb_session *session, struct text words)
{
    const struct program *program = session->machine->run->program;
    unsigned long long bias = program ? program_image(program, 0)->bias : 0;
    if (bias != 0)
        buffer_printf(&session->reply, "Text=%llx;Data=%llx;Bss=%llx", bias, bias, bias);
    return words.length == 0;
}

// One that never fires would say that nothing touched the place.
static bool check_watchpoint(const struct machine *machine, unsigned kinds)
{
    const struct trace_facts *facts = trace_facts(machine->run->trace);
    bool lacks_stores =
        (kinds & STORES) && !machine->has_stores && facts->shows.stores != SHOWS_ALL;
    bool lacks_loads = (kinds & LOADS) && !machine->has_loads && facts->shows.loads != SHOWS_ALL;
    if (lacks_stores || lacks_loads)
        warner_send(&machine->run->warner,
                    "%s shows no %s, so this watchpoint could not fire; Spike records them with "
                    "--log-commits, QEMU with single steps and -d cpu",
                    facts->input->name, lacks_stores ? "stores" : "loads");
    return !lacks_stores && !lacks_loads;
}

// "Z2,ADDRESS,SIZE" adds a point and "z2,..." removes it. Either may be repeated.
static bool change_point(struct gdb_session *session, struct text words)
{
    static const unsigned kinds[] = {1 << ENTRY_STEP, 1 << ENTRY_STEP, STORES, LOADS,
                                     LOADS | STORES};
    bool adds = words.start[0] == 'Z';
    words = text_after(words, 1);
    uint64_t type, address, size;
    if (!take_pair(&words, &type, &address) || !text_take(&words, ",") ||
        !text_take_hex(&words, &size) || type >= COUNT_OF(kinds))
        return false;
    struct stop_point point = {kinds[type], address, address};
    if (point.kinds != kinds[0] &&
        (size == 0 || __builtin_add_overflow(address, size - 1, &point.last)))
        return false;
    if (adds && !check_watchpoint(session->machine, point.kinds))
        return false;
    for (size_t i = 0; i < session->points.count; i++) {
        struct stop_point *old = &session->points.items[i];
        if (old->kinds == point.kinds && old->first == point.first && old->last == point.last)
            *old = session->points.items[--session->points.count];
    }
    return (!adds || (session->points.count < MAX_POINTS && array_push(&session->points, point))) &&
           say_ok(session);
}

static bool run_monitor(struct gdb_session *session, struct text words)
{
    for (; words.length >= 2; words = text_after(words, 2)) {
        struct text digits = {words.start, 2};
        uint64_t byte;
        if (!text_take_hex(&digits, &byte) || digits.length > 0)
            return false;
        buffer_add_char(&session->scratch, (char)byte);
    }
    const char *command = buffer_string(&session->scratch);
    return command && gdb_monitor(session->machine, session->current, command, &session->console) &&
           say_ok(session);
}

static bool stop_acknowledging(struct gdb_session *session, struct text words)
{
    session->omits_acknowledgements = words.length == 0;
    return session->omits_acknowledgements && say_ok(session);
}

static bool end(struct gdb_session *session, struct text words)
{
    (void)words; // the process, of which there is one
    session->has_ended = true;
    return say_ok(session);
}

static const struct request {
    const char *prefix;
    bool (*answer)(struct gdb_session *session, struct text words); // false for an error
    bool wants_prefix; // `answer` gets the whole packet
    const char *reply; // if it is always the same
} requests[] = {
    {"g", read_registers},
    {"p", read_register},
    {"m", read_memory},
    {"vCont;", resume_by_actions},
    {"b", resume_chosen, true},
    {"c", resume_chosen, true},
    {"s", resume_chosen, true},
    {"Z", change_point, true},
    {"z", change_point, true},
    {"?", tell_stop},
    {"Hg", choose_current},
    {"Hc", choose_resumed},
    {"T", check_thread},
    {"qfThreadInfo", list_thread, true},
    {"qsThreadInfo", list_thread, true},
    {"qThreadExtraInfo,", name_thread},
    {"qXfer:features:read:", read_description},
    {"qHostInfo", describe_host},
    {"qOffsets", tell_bias},
    {"qRcmd,", run_monitor},
    {"QStartNoAckMode", stop_acknowledging},
    {"D", end},
    {"k", end},
    {"vKill", end},
    {"qSupported", .reply = "PacketSize=4000;QStartNoAckMode+;qXfer:features:read+;"
                            "ReverseStep+;ReverseContinue+;vContSupported+"},
    {"vCont?", .reply = "vCont;c;C;s;S"},
    {"qAttached", .reply = "1"},
    // A recorded run cannot be changed.
    {"G", .reply = "E01"},
    {"P", .reply = "E01"},
    {"M", .reply = "E01"},
    {"X", .reply = "E01"},
};

_Static_assert(GDB_PACKET_SIZE == 0x4000, "as the answer to qSupported says");

void gdb_answer(struct gdb_session *session, struct text packet)
{
    session->scratch.length = 0;
    for (const struct request *known = requests; known < requests + COUNT_OF(requests); known++) {
        struct text words = packet;
        if (!text_take(&words, known->prefix))
            continue;
        if (known->reply) {
            buffer_add(&session->reply, known->reply);
        } else if (!known->answer(session, known->wants_prefix ? packet : words)) {
            session->reply.length = 0;
            buffer_add(&session->reply, "E01");
        }
        return;
    }
}
