#include "cpu/vector/kernels.h"

static void blocked(const lg_problem *p, char *scratch) {
    (lg_is_byte(p->input)     ? KERNEL(blocked, ints)
     : p->input == LINALG_F64 ? KERNEL(blocked, doubles)
                              : KERNEL(blocked, floats))(p, scratch);
}

static void few_rows(const lg_problem *p, char *scratch) {
    (lg_is_byte(p->input)     ? KERNEL(few_rows, ints)
     : p->input == LINALG_F64 ? KERNEL(few_rows, doubles)
                              : KERNEL(few_rows, floats))(p, scratch);
}

static void tiny(const lg_problem *p, char *scratch) {
    (p->input == LINALG_F64 ? KERNEL(tiny, doubles) : KERNEL(tiny, floats))(p, scratch);
}

static void lanes(const lg_problem *p, char *scratch) {
    (p->input == LINALG_F64 ? KERNEL(lanes, doubles) : KERNEL(lanes, floats))(p, scratch);
}

#define SPELL_NOW(name) #name
#define SPELL(name) SPELL_NOW(name)

const lg_cpu_kernels JOIN(lg_kernels, LG_ISA) = {SPELL(LG_ISA), VECTOR_BYTES, blocked, few_rows, tiny, lanes, lg_widen};
