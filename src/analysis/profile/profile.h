// A profile: a tree of call paths, with what each address cost on each path.
//
// profile_record fills it from the instructions, the entries and exits, or the samples of one run;
// analysis/merge/merge.h sums several. It holds no source lines or inline frames: views look those
// up with code_locate.
#pragma once

#include "analysis/callstack/stacks.h"
#include "analysis/profile/provenance.h"
#include "analysis/run/run.h"

// One address on one path. A sample counts as an instruction. A call log has only time, which is
// charged to each function's first address.
struct profile_leaf {
    const struct site *site;
    struct profile_node *node;
    struct cost cost;
    uint64_t taken;                    // how often the instruction jumped
    struct profile_leaf *next;         // of the same node
    struct profile_leaf *followers[2]; // the recorder's cache of the leaves that came next
};

// One call path, identified by its first four members. Tasks, trap handlers and sampled functions
// are roots.
//
// A stub, such as a PLT entry, has a node without children; views of stacks count it in its parent.
//
// A function that calls itself from two sites, as fib does, would need a node for nearly every
// call. So when a call site is already on the path, the node's children go under a stand-in: the
// sibling with the outermost call site between the same two functions. Only the last node of a path
// always has its true call site.
struct profile_node {
    struct profile_node *parent;  // NULL for a root
    const struct site *call_site; // may be NULL; a root has one only in a call log
    const struct function *function;
    uint8_t kind;   // enum frame_kind
    uint32_t index; // in `profile->nodes`
    uint64_t calls;
    struct profile_leaf *leaves;

    // After profile_finish.
    struct profile_node *first_child, *next_sibling; // canonical, else in order of appearance
    struct cost self, total; // both 0 for a path that was only taken outside the region

    // Used only while recording.
    struct profile_node *stand_in; // the parent of its callees; see above
    struct profile_node *earlier_root;
    uint32_t first_hart;
    bool is_shared;
};

// How often a handler, which is a root, interrupted a function.
struct profile_interruption {
    const struct function *function, *handler;
    uint64_t count;
};

// Sees the events while a profile is recorded, for what the sums cannot tell, such as a timeline.
// Each call returns false when memory runs out.
struct profile_watcher {
    void *context;
    // Called after an instruction, entry or exit: at least for the first at each address, and for
    // each that switches harts, changes the stack, or enters or leaves the region. A frame's tag is
    // its node.
    bool (*stepped)(void *context, const struct stacks *stacks, const struct event *event);
    bool (*ended)(void *context, const struct stacks *stacks);
};

struct profile {
    struct code *code;
    unsigned content; // of enum content: INSTRUCTIONS, CALLS or SAMPLES, and CYCLES and TIME
    ARRAY(struct profile_node *) nodes;
    ARRAY(struct profile_interruption) interruptions;
    struct stack_counts counts;
    const struct profile_watcher *watcher; // or NULL; only while profile_record runs

    struct provenance provenance;
    struct program *own_program; // the program of `code`, if it is freed with the profile

    // After profile_finish.
    struct profile_node *first_root;
    struct cost total;
    struct cost outside, nameless; // of the total: outside every image; inside, without a symbol

    // After profile_canonicalize, by index: see profile_function_rank.
    uint32_t *function_ranks, *site_ranks;

    struct map nodes_by_key, leaves_by_key, interruptions_by_key;
    struct arena storage;
};

// Takes over the code. If that is NULL, so is the result, and the error is left as it is.
struct profile *profile_create(struct code *code, struct error *error);
void profile_free(struct profile *profile);

// Reads the run into an empty profile of its code. `needs` is what to read beyond the stack
// engine's needs: with CONTENT_ASSEMBLY, sites get their mnemonics.
bool profile_record(struct profile *profile, struct run *run, unsigned needs, struct error *error);

// These find a node or leaf, or make an empty one. NULL or false when memory runs out.
struct profile_node *profile_node(struct profile *profile, struct profile_node *parent,
                                  const struct site *call_site, const struct function *function,
                                  enum frame_kind kind);
struct profile_leaf *profile_leaf(struct profile *profile, struct profile_node *node,
                                  const struct site *site);
bool profile_add_interruptions(struct profile *profile, struct profile_interruption more);

// Adds an empty leaf without indexing it, so profile_leaf will not find it. If the node then has
// the site twice, profile_canonicalize joins the two.
struct profile_leaf *profile_append_leaf(struct profile *profile, struct profile_node *node,
                                         const struct site *site);

// These move a node with all that it called. Detach it, change its key if need be, and then have
// the new parent adopt it, which returns false when memory runs out.
void profile_detach(struct profile *profile, const struct profile_node *node);
bool profile_adopt(struct profile *profile, struct profile_node *parent, struct profile_node *node);

// Links the tree and sums it, once nothing more is to be added.
void profile_finish(struct profile *profile);

// Gives a finished profile the order that views show, which depends neither on when code first ran
// nor on the order of summed files: functions by image and address, sites by function and address,
// and siblings and leaves by those.
//
// It also joins what a view shows as one: the sites at one address, where a JIT replaced the code,
// and siblings with the same key. A node that is joined to another keeps its function and parent,
// and takes the other's index, so a pointer that a watcher kept still names the same path.
bool profile_canonicalize(struct profile *profile, struct error *error);

// The position of one of the profile's functions or sites in canonical order, from 1; 0 for NULL.
static inline uint32_t profile_function_rank(const struct profile *profile,
                                             const struct function *function)
{
    return function ? profile->function_ranks[function->index] : 0;
}

static inline uint32_t profile_site_rank(const struct profile *profile, const struct site *site)
{
    return site ? profile->site_ranks[site->index] : 0;
}

// Addresses as linked, which are the same wherever a run has loaded the image.
static inline uint64_t function_linked_start(const struct function *function)
{
    bool is_in_image = function->image && function->kind != FUNCTION_NAMELESS;
    return function->start - (is_in_image ? function->image->bias : 0);
}

// In the image of the site's function, which need not be that of `site->address`: a sample that the
// trace has named belongs to no image, even if its PC lies in one.
static inline uint64_t site_linked_address(const struct site *site)
{
    return site->pc - (site->function->image ? site->function->image->bias : 0);
}

// Like strcmp, with NULL last.
static inline int compare_optional_strings(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

// Visits the tree depth first, until a call returns false. Either call may be NULL.
struct profile_visitor {
    void *context;
    bool (*enter)(void *context, struct profile_node *node);
    bool (*leave)(void *context, struct profile_node *node);
};

bool profile_walk(const struct profile *profile, const struct profile_visitor *visitor);

// One address, over all the paths that it ran on.
struct site_sum {
    const struct site *site;
    const struct function *function; // of a frame that it ran in
    struct cost cost;
    uint64_t taken;
};

typedef ARRAY(struct site_sum) site_sums;

// Fills an empty list with the sites that ran or were sampled, in order of address. The profile
// must be canonical. False when memory runs out.
bool profile_costs_by_site(const struct profile *profile, site_sums *sums);

// profile_create, profile_record and profile_finish, for one run. `watcher` may be NULL.
struct profile *profile_of_run(struct run *run, unsigned needs,
                               const struct profile_watcher *watcher, struct error *error);
