#include "plan/cache.h"

#include "runtime/backend.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_of(const lg_plan_key *key) {
    return (size_t)key->length * sizeof *key->words;
}

static bool is_for(const lg_choice *choice, const lg_plan_key *key) {
    return choice->key_length == key->length && memcmp(choice->key, key->words, bytes_of(key)) == 0;
}

/* The multiplications do not wait for one another. */
static int place_of(const lg_plan_key *key) {
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    uint64_t hash = 0;
    for (int i = 0; i < key->length; i++)
        hash = (hash << 7 | hash >> 57) + (uint64_t)key->words[i] * golden;
    return (int)((hash ^ hash >> 32) * golden >> (64 - LG_PLAN_CACHE_BITS));
}

bool lg_set_choice(lg_choice *choice, const lg_plan_key *key, const lg_plan *plan) {
    free(choice->key);
    int64_t *words = malloc(bytes_of(key));
    *choice = (lg_choice){words, words ? key->length : 0, plan->row, plan->estimate.variant, plan->estimate.detail};
    return words && memcpy(words, key->words, bytes_of(key));
}

static void empty_choices(lg_choice *choices, int count) {
    for (int i = 0; i < count; i++) {
        free(choices[i].key);
        choices[i] = (lg_choice){0};
    }
}

void lg_free_choices(lg_choice *choices, int count) {
    empty_choices(choices, choices ? count : 0);
    free(choices);
}

linalg_status lg_plan_afresh(const lg_plan_cache *cache, const lg_problem *problem, const lg_target *target,
                             lg_plan *plan) {
    lg_plan_key key;
    lg_make_key(problem, target->type, &key);
    for (int i = 0; i < cache->tuned_count; i++)
        if (is_for(&cache->tuned[i], &key)) {
            *plan = lg_plan_row(problem, target, cache->tuned[i].row, cache->tuned[i].variant);
            if (!plan->estimate.refusal)
                return LINALG_OK;
        }
    return lg_plan_problem(problem, target, NULL, plan);
}

linalg_status lg_plan_cached(lg_plan_cache *cache, const lg_problem *problem, const lg_target *target, lg_plan *plan) {
    lg_plan_key key;
    lg_make_key(problem, target->type, &key);
    lg_choice *entry = &cache->entries[place_of(&key)];
    if (!is_for(entry, &key)) {
        LG_TRY(lg_plan_afresh(cache, problem, target, plan));
        lg_set_choice(entry, &key, plan);
    }
    *plan = (lg_plan){lg_backend_for(target->type)->routes->rows[entry->row],
                      entry->row,
                      {.variant = entry->variant, .detail = entry->detail}};
    return LINALG_OK;
}

void lg_forget_plans(lg_plan_cache *cache) {
    empty_choices(cache->entries, LG_COUNT(cache->entries));
}

void lg_follow_tuning(lg_plan_cache *cache, lg_choice *tuned, int count) {
    lg_forget_plans(cache);
    lg_free_choices(cache->tuned, cache->tuned_count);
    cache->tuned = tuned;
    cache->tuned_count = count;
}
