/* When a plugin registers a built-in operator's name, MXNet also replaces its argument list, attribute parser and shape
   rules. Keyword arguments, Gluon's layers and Symbol's inferred weights would then break. The plugin interface cannot
   prevent that, so these functions reach into MXNet's registry, and leave only the computation to be replaced. */
#ifndef MXNET_REGISTRY_H
#define MXNET_REGISTRY_H

#include "operators.h"

/* Checks that the registry is laid out as in the released MXNet 1.9.1. It changes nothing. */
linalg_status open_registry(void);

/* Before and after MXNet registers the operator. */
void set_definition_aside(const mxnet_operator *replaced);
void restore_definition(const mxnet_operator *replaced);

#endif
