#include "registry.h"

#include <dlfcn.h>
#include <string.h>

/* The layouts of libstdc++'s old ABI, with which the release was built. A string points at the text in one of these. */
typedef struct {
    size_t length, capacity;
    int sharers; /* negative: any copy gets memory of its own */
    int padding;
    char text[32];
} string_body;

typedef struct {
    void *target[2];
    bool (*manage)(void *to, const void *from, int operation);
    void *invoke;
} function;

typedef struct {
    void *arguments[3];
    uint32_t inputs, outputs, support_level;
    function count_outputs, count_inputs, parse_attributes;
} definition;

/* nnvm::Op */
typedef struct {
    const char *name, *description;
    definition defined;
    uint32_t index;
} registered;

/* One operator's function in an nnvm::OpMap. It is replaced only at a higher priority. */
typedef struct {
    function value;
    int priority;
} rule;

typedef struct {
    const char *name;
    rule *first, *end;
} rule_table;

typedef struct {
    const void *type;
    const rule_table *table;
} any;

enum { BUILT_IN_PRIORITY = 10, ABOVE_PLUGINS = 20, MOST_OPERATORS = 32 };

static const char *const rule_names[] = {"FInferShape", "FInferType", "FInferStorageType"};
static int (*find_operator)(const char *name, registered **found);
static const any *(*find_rules)(char *const *name);
static definition set_aside[MOST_OPERATORS];

static char *as_string(string_body *body, const char *text) {
    *body = (string_body){strlen(text), strlen(text), -1};
    return memcpy(body->text, text, body->length + 1);
}

static registered *operator_named(const char *name) {
    registered *found = NULL;
    return find_operator(name, &found) == 0 ? found : NULL;
}

static rule *rule_of(const registered *which, const char *name) {
    string_body body;
    const any *rules = find_rules(&(char *){as_string(&body, name)});
    const bool listed =
        rules && strcmp(rules->table->name, name) == 0 && which->index < rules->table->end - rules->table->first;
    return listed ? &rules->table->first[which->index] : NULL;
}

static int kept_rules(const mxnet_operator *replaced) {
    return replaced->keeps_sparse_rules ? 3 : 2;
}

static bool is_as_released(const mxnet_operator *replaced) {
    const char *name = replaced->twin ? replaced->twin : replaced->name;
    const registered *found = operator_named(name);
    bool sound = found && strcmp(found->name, name) == 0;
    for (int i = 0; sound && i < kept_rules(replaced); i++)
        sound = rule_of(found, rule_names[i]) && rule_of(found, rule_names[i])->priority == BUILT_IN_PRIORITY;
    return sound;
}

static bool find_symbol(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    memcpy(pointer, (const void *)&address, sizeof address);
    return address != NULL;
}

linalg_status open_registry(void) {
    void *mxnet = dlopen("libmxnet.so", RTLD_LAZY | RTLD_NOLOAD);
    /* "Ss" in the name is the old ABI's string. */
    bool sound = mxnet && find_symbol(mxnet, "NNGetOpHandle", (void *)&find_operator) &&
                 find_symbol(mxnet, "_ZN4nnvm2Op10GetAttrMapERKSs", (void *)&find_rules);
    for (int i = 0; sound && i < mxnet_operator_count; i++)
        sound = is_as_released(&mxnet_operators[i]);
    return sound ? LINALG_OK
                 : linalg_fail(LINALG_UNSUPPORTED, "this MXNet is not laid out as the wheels of 1.9.1 on PyPI are, or "
                                                   "another plugin has replaced one of the operators");
}

void set_definition_aside(const mxnet_operator *replaced) {
    if (replaced->twin)
        return;
    registered *found = operator_named(replaced->name);
    set_aside[replaced - mxnet_operators] = found->defined;
    found->defined = (definition){0};
    for (int i = 0; i < kept_rules(replaced); i++)
        rule_of(found, rule_names[i])->priority = ABOVE_PLUGINS;
}

static void copy_function(function *to, const function *from) {
    enum { CLONE = 2 };
    *to = *from;
    if (from->manage)
        from->manage(to->target, from->target, CLONE);
}

static void copy_definition(registered *to, const registered *from) {
    static const char *const copied[] = {"FInferShape", "FInferType", "FGradient"};
    to->defined.inputs = from->defined.inputs;
    to->defined.outputs = from->defined.outputs;
    copy_function(&to->defined.count_inputs, &from->defined.count_inputs);
    copy_function(&to->defined.count_outputs, &from->defined.count_outputs);
    copy_function(&to->defined.parse_attributes, &from->defined.parse_attributes);
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        copy_function(&rule_of(to, copied[i])->value, &rule_of(from, copied[i])->value);
}

/* The few bytes of the definition that MXNet made in the meantime are never freed. */
void restore_definition(const mxnet_operator *replaced) {
    registered *found = operator_named(replaced->name);
    if (replaced->twin)
        copy_definition(found, operator_named(replaced->twin));
    else
        found->defined = set_aside[replaced - mxnet_operators];
}
