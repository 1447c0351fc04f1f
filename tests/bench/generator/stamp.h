/* tests/bench/generator/stamp.h: what identifies an event, as text that no server has to escape:
 * a mark, then three numbers of eight characters, one for every four bits. */
#ifndef CRIER_BENCH_STAMP_H
#define CRIER_BENCH_STAMP_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    STAMP_MARK = '^',
    STAMP_SIZE = 25
};

struct stamp {
    uint32_t stream; /* one publisher's events on one channel, which must keep their order */
    uint32_t number; /* counts from 0 in its stream */
    uint32_t due_us; /* the low bits of the steady clock, which all processes share */
};

#define STAMP_ZERO UINT64_C(0x4040404040404040)
#define STAMP_DIGITS UINT64_C(0x0f0f0f0f0f0f0f0f)

/* Four bytes take the low halves of the value's bytes, and four take the high halves. */
static inline uint64_t stamp_spread(uint32_t value)
{
    return ((value | (uint64_t)value << 28) & STAMP_DIGITS) | STAMP_ZERO;
}

static inline uint32_t stamp_gather(uint64_t text)
{
    uint64_t digits = text & STAMP_DIGITS;
    return (uint32_t)(digits | digits >> 28);
}

/* `mark` must start STAMP_SIZE bytes. */
static inline void stamp_write(char *mark, struct stamp stamp)
{
    uint64_t text[] = {stamp_spread(stamp.stream), stamp_spread(stamp.number),
                       stamp_spread(stamp.due_us)};
    memcpy(mark + 1, text, sizeof text);
}

/* `mark` must start STAMP_SIZE bytes. False if they are other text. */
static inline bool stamp_read(const char *mark, struct stamp *stamp)
{
    uint64_t text[3];
    memcpy(text, mark + 1, sizeof text);
    *stamp = (struct stamp){stamp_gather(text[0]), stamp_gather(text[1]), stamp_gather(text[2])};
    uint64_t stray = (text[0] ^ STAMP_ZERO) | (text[1] ^ STAMP_ZERO) | (text[2] ^ STAMP_ZERO);
    return *mark == STAMP_MARK && !(stray & ~STAMP_DIGITS);
}

#endif
