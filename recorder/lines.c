#include "lines.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

enum {
    CACHE_BITS = 10,
    CALLS_AHEAD = 64,
    LOW_TIME = 10000, // the last four digits are written for each line, the others when they change
};

// Text that is quicker to copy whole than to write again.
struct piece {
    char text[40];
    size_t length;
};

static struct known_call {
    uint64_t function, site;
    struct piece addresses;
} cache[1 << CACHE_BITS];

static inline char *put_piece(char *out, const struct piece *piece)
{
    memcpy(out, piece->text, sizeof piece->text);
    return out + piece->length;
}

static inline char *put_two_digits(char *out, uint32_t value)
{
    static const char pairs[] = "0001020304050607080910111213141516171819"
                                "2021222324252627282930313233343536373839"
                                "4041424344454647484950515253545556575859"
                                "6061626364656667686970717273747576777879"
                                "8081828384858687888990919293949596979899";
    memcpy(out, &pairs[2 * value], 2);
    return out + 2;
}

static char *put_decimal(char *out, uint64_t value)
{
    char *end = out + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

static inline char *put_depth(char *out, int64_t depth)
{
    if (__builtin_expect((uint64_t)depth < 100, 1)) {
        // Without a branch on its length, which recursion would make hard to predict.
        uint32_t is_short = depth < 10;
        return put_two_digits(out, (uint32_t)depth * (1 + 9 * is_short)) - is_short;
    }
    if (depth < 0)
        *out++ = '-';
    return put_decimal(out, depth < 0 ? -(uint64_t)depth : (uint64_t)depth);
}

static char *put_address(char *out, uint64_t address)
{
    out = mempcpy(out, " 0x", 3);
    for (int shift = (63 - __builtin_clzll(address | 1)) & ~3; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[address >> shift & 15];
    return out;
}

static inline const struct piece *addresses_of(const struct hook_call *call)
{
    uint32_t hash = (uint32_t)(call->site + 3 * call->function) * 0x9e3779b1U;
    struct known_call *known = &cache[hash >> (32 - CACHE_BITS)];
    if (__builtin_expect(known->function != call->function || known->site != call->site, 0)) {
        char *text = known->addresses.text;
        // In this order, for a child that another thread forks meanwhile.
        known->function = 0;
        atomic_signal_fence(memory_order_seq_cst);
        known->site = call->site;
        known->addresses.length =
            (size_t)(put_address(put_address(text, call->function), call->site) - text);
        atomic_signal_fence(memory_order_seq_cst);
        known->function = call->function;
    }
    return &known->addresses;
}

static void prepare_stamp(struct piece *stamp, uint32_t thread, uint64_t time)
{
    char *out = put_decimal(mempcpy(stamp->text, " ", 1), thread);
    *out++ = ' ';
    stamp->length = (size_t)(put_decimal(out, time / LOW_TIME) - stamp->text);
}

char *tracegloss_put_lines(char *out, const struct hook_call *calls, size_t count,
                           struct thread_history *history, struct moment now, uint64_t origin)
{
    struct moment then = history->moment;
    double scale = (double)(now.nanoseconds - then.nanoseconds) /
                   (double)MAX((int64_t)(now.ticks - then.ticks), 1);
    int64_t start = (int64_t)(then.nanoseconds - origin), depth = history->depth;
    int64_t time = (int64_t)history->latest_time, stamp_time = -LOW_TIME;
    struct piece stamp = {0};
    uint32_t stack = history->stack;
    for (const struct hook_call *call = calls; call < calls + count; call++) {
        // The calls are in another processor's cache.
        __builtin_prefetch(call + MIN(calls + count - call, CALLS_AHEAD));
        if (__builtin_expect(!call->function, 0)) {
            stack = (uint32_t)call->site;
            continue;
        }
        int64_t is_exit = (int64_t)(call->stamp & 1);
        int64_t ticks = (int64_t)(call->stamp - 2 * then.ticks) >> 1;
        time = MAX(time, start + (int64_t)((double)ticks * scale));
        if (time - stamp_time >= LOW_TIME) {
            prepare_stamp(&stamp, history->id, (uint64_t)time);
            stamp_time = time - time % LOW_TIME;
        }
        memcpy(out, &"+ - "[2 * is_exit], 2);
        out = put_piece(put_piece(put_depth(out + 2, depth), addresses_of(call)), &stamp);
        uint32_t low = (uint32_t)(time - stamp_time);
        out = stamp_time > 0 ? put_two_digits(put_two_digits(out, low / 100), low % 100)
                             : put_decimal(out - 1, low);
        if (__builtin_expect(stack != 0, 0))
            out = put_decimal(mempcpy(out, " ", 1), stack);
        *out++ = '\n';
        depth += 1 - 2 * is_exit;
    }
    history->stack = stack;
    history->depth = depth;
    history->latest_time = (uint64_t)time;
    return out;
}
