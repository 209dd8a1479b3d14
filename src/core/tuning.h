#ifndef LG_TUNING_H
#define LG_TUNING_H

#include "core/target.h"
#include "core/text.h"

/* All that a tuning file's timings depend on. */
lg_text lg_tuning_key(const lg_target *target);

#endif
