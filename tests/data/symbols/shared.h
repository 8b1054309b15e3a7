extern volatile int port;

int sum(int count);

static inline int at_most(int value, int limit)
{
    port = limit;
    return value > limit ? limit : value;
}

static inline int clamp(int value)
{
    return at_most(value, 100) + port;
}
