#include "jit/advice.h"

enum {
    MAX_PARTS = 10
};

// It applies to a name that contains one of the parts. The first rule that applies is taken.
struct rule {
    const char *parts[MAX_PARTS];
    struct jit_advice advice;
};

static const struct rule call_rules[] = {
    {{"ListStrategy._safe_find", "ListStrategy.find", "ll_listindex", "ll_listcontains"},
     {"searches a list from its start; keep the items in a set or dict",
      JIT_GROWS_WITH_COLLECTION}},
    {{"ll_pop_nonneg", "ll_pop_zero", "ll_delitem", "ll_arraymove", "ll_insert", "ll_prepend",
      "ll_listdelslice", "ListStrategy.deleteslice"},
     {"shifts the rest of a list; work at its end, or use collections.deque",
      JIT_GROWS_WITH_COLLECTION}},
    {{"descr_sort", "Strategy.sort", "TimSort"},
     {"sorts a whole list; sort once outside the loop, or use min, max, heapq or bisect",
      JIT_GROWS_WITH_COLLECTION}},
    {{"ll_dict_copy", "ll_dict_update", "ll_kvi", "update1_", "DictStrategy.w_keys"},
     {"copies a whole dict or set; share it, or change it in place", JIT_GROWS_WITH_COLLECTION}},
    {{"_intersect", "_difference", "_issubset", "_isdisjoint", "get_storage_from_",
      "SetStrategy.equals"},
     {"goes through a whole set; build it once and keep it up to date", JIT_GROWS_WITH_COLLECTION}},
    {{"ll_arraycopy", "getitems_", "ll_listslice", "ll_extend", "ll_concat", "ll_mul", "ll_reverse",
      "ll_alloc_and_set", "ll_copy", "Strategy.getslice"},
     {"copies or fills a list; append in place, or pass indexes and not slices",
      JIT_GROWS_WITH_COLLECTION}},
    {{"_fill_in_with_sliced_items"},
     {"a slice with a step copies the list; use reversed() or a range of indexes",
      JIT_GROWS_WITH_COLLECTION}},
    {{"_descr_eq"}, {"compares two sequences item by item; compare a key", JIT_GROWS_WITH_VALUE}},
    {{"ll_join"}, {"copies all the parts; join once, after the loop", JIT_GROWS_WITH_COLLECTION}},
    {{"ll_strconcat", "ll_stringslice", "ll_str_mul", "replace_", "split__", "ll_upper",
      "ll_lower"},
     {"copies a string; if it is long, do that once or work with indexes", JIT_GROWS_WITH_VALUE}},
    {{"_search_elidable", "_search_normal", "ll_find", "ll_rfind", "ll_search", "ll_count"},
     {"searches a string; if it is long, start from the last position or index it in a dict",
      JIT_GROWS_WITH_VALUE}},
    {{"rbigint._toint", "fromrarith_int", "_hash_long", "gc_id_"},
     {"id() and integers beyond a machine word are slow; use the object itself as the key"}},
    {{"rbigint"},
     {"computes with integers beyond a machine word; reduce them with % or & if you can",
      JIT_GROWS_WITH_VALUE}},
    {{"lookup_function", "ll_dict_lookup", "ll_dict_setitem", "ll_dict_getitem", "ll_dict_del"},
     {"looks up a dict or set; for fixed keys, attributes of an object are faster"}},
    {{"ll_strhash"}, {"hashes a new string; use keys that already exist, or integers"}},
    {{"ll_int2dec", "ll_str__", "_int_to_base", "formatd", "dtoa", "float2string"},
     {"turns a number into text; keep the number until the text is needed"}},
    {{"stringbuilder", "ll_build"}, {"builds a string; format only the text that is used"}},
    {{"codepoints_in_utf8", "_check_utf8", "utf8_index"},
     {"scans a new string for its characters; bytes need no scan"}},
    {{"ll_list_resize"}, {"makes room in a list now and then, which is rarely worth a change"}},
    {{"ll_dictnext"}, {"steps through a dict or set; a list is faster to go through"}},
    {{"ll_streq", "ll_strcmp"}, {"compares strings; integers or objects compare faster"}},
    {{"MatchContext"}, {"runs a regular expression; string methods are faster for simple cases"}},
};

static const struct rule guard_rules[] = {
    {{"class", "guard_gc_type", "guard_is_object"},
     {"the type changes here; keep one type in each variable, list and attribute"}},
    {{"overflow"}, {"an integer outgrows a machine word; reduce it with % or & if you can"}},
    {{"exception"}, {"an exception is raised often; test for the case first"}},
    {{"guard_not_forced"},
     {"the frame is inspected; avoid sys._getframe, locals() and tracebacks in hot code"}},
    {{"guard_not_invalidated"},
     {"a global or a class was changed; keep changing state in an object's attributes"}},
    {{"null"}, {"a value is sometimes None or unset; give it a value of the usual type"}},
};

static const struct rule value_rules[] = {
    {{"ATTR", "LOAD_METHOD", "LOOKUP_METHOD"},
     {"objects differ in class or attributes; use few classes, and set all attributes in "
      "__init__"}},
    {{"CALL"}, {"different functions are called here; move the choice out of the loop"}},
    {{""}, {"a value that the JIT took as constant varies; split the loop by its cases"}},
};

static const struct rule branch_rules[] = {
    {{"FOR_ITER"}, {"the loop ends here, which costs only if its runs are many and short"}},
    {{""}, {"a branch goes both ways, which is cheap unless bridges pile up on it"}},
};

static struct jit_advice look_up(const struct rule *rules, size_t count, struct text name)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        for (size_t i = 0; i < MAX_PARTS && rule->parts[i]; i++) {
            if (!*rule->parts[i] || text_find(name, rule->parts[i]))
                return rule->advice;
        }
    }
    return (struct jit_advice){0};
}

static struct text opcode_of(const struct jit_position *position)
{
    return position ? position->opcode.text : text_of("");
}

struct jit_advice jit_advise_on_guard(struct text name, const struct jit_position *position)
{
    if (text_is(name, "guard_value"))
        return look_up(value_rules, COUNT_OF(value_rules), opcode_of(position));
    if (text_is(name, "guard_true") || text_is(name, "guard_false"))
        return look_up(branch_rules, COUNT_OF(branch_rules), opcode_of(position));
    return look_up(guard_rules, COUNT_OF(guard_rules), name);
}

// The last argument of an allocation or a copy is its length.
static bool has_variable_length(const struct jit_item *op)
{
    struct text arguments = op->text->arguments, last = text_of("");
    for (struct text argument; text_take_until(&arguments, ',', &argument);)
        last = argument;
    return text_starts_with(last, "i");
}

static struct jit_advice advise_on_allocation(const struct jit_item *op)
{
    if (op->text->joins_strings && has_variable_length(op)) {
        if (text_is(opcode_of(op->text->asked_at), "INPLACE_ADD"))
            return (struct jit_advice){
                "+= copies the whole string each time; collect the parts in a list and join them",
                JIT_GROWS_WITH_COLLECTION};
        return (struct jit_advice){"+ copies both strings; if one is long, join a list of parts",
                                   JIT_GROWS_WITH_VALUE};
    }
    if (op->text->slices_string && has_variable_length(op))
        return (struct jit_advice){"a slice copies the string; if it is long, work with indexes",
                                   JIT_GROWS_WITH_VALUE};
    return (struct jit_advice){0};
}

static struct jit_advice advise_on_trace_call(const struct jit_trace *callee)
{
    if (callee && text_starts_with(callee->driver, "rsre"))
        return look_up(call_rules, COUNT_OF(call_rules), text_of("MatchContext"));
    bool is_python =
        !callee || (callee->first_position && !jit_is_built_in(callee->first_position));
    if (is_python || text_starts_with(callee->driver, "generator"))
        return (struct jit_advice){
            "a function with a loop or recursion is not inlined; give each call more work"};
    return (struct jit_advice){
        "a built-in goes through a whole collection; keep a set, or a running result",
        JIT_GROWS_WITH_COLLECTION};
}

struct jit_advice jit_advise_on_cost(const struct jit_item *op, struct text subject,
                                     const struct jit_trace *callee)
{
    // One of PyPy's own loops counts for the Python line that starts it.
    if (!op->text->asked_at || jit_is_built_in(op->text->asked_at))
        return (struct jit_advice){0};
    if (op->role == JIT_ALLOCATION)
        return advise_on_allocation(op);
    if (op->role == JIT_TRACE_CALL)
        return advise_on_trace_call(callee);
    struct jit_advice advice = look_up(call_rules, COUNT_OF(call_rules), subject);
    if (op->role == JIT_CONDITIONAL_CALL ||
        (text_starts_with(subject, "ll_arraycopy") && !has_variable_length(op)))
        advice.growth = JIT_FIXED_COST;
    return advice;
}
