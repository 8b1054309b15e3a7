// What the files that implement `struct program` share.
#pragma once

#include "program/demangle.h"
#include "program/module.h"

#include <pthread.h>
#include <stdatomic.h>

struct program {
    // A run adds images while other threads look addresses up. So a list that is full is copied,
    // and the old one stays valid.
    _Atomic(struct image **) images;
    atomic_size_t image_count;
    size_t image_capacity;
    struct program *origin; // owns the modules: the program itself, unless it is a fork

    // Under the origin's lock.
    struct map locations; // what program_locate has answered, by address
    struct map recalled;  // what program_recall_location was told, likewise
    frame_list frames;
    struct arena storage;

    // Of the origin alone.
    struct program_options options;
    pthread_mutex_t lock; // also for all that the modules decode on demand
    ARRAY(struct module *) modules;
    struct demangler demangler;
};

static inline void program_lock(struct program *program)
{
    pthread_mutex_lock(&program->origin->lock);
}

static inline void program_unlock(struct program *program)
{
    pthread_mutex_unlock(&program->origin->lock);
}

// The module of a file, which is opened only once for a program and its forks. `overlay` is NULL or
// the name of a section.
struct module *program_open_module(struct program *program, const char *path, const char *overlay,
                                   struct error *error);

// Appends a copy, moved aside if need be. NULL when memory runs out.
const struct image *program_append_image(struct program *program, struct image model);
