/*
 * What the parts of the code generator share as they turn typed trees into IR.
 *
 * A scalar is an operand, extended to 64 bits as its type says. A string is an operand too: the
 * offset of its bytes in the state. Any other value is a spot, which is also what an lvalue is.
 */
#pragma once

#include "bpf/faults.h"
#include "codegen/image.h"

enum { VARIABLES_SIZE_LIMIT = 4 << 20, TASK_NAME_SIZE = 16 };

enum region {
    REGION_SLOT,   /* `offset` in the slot */
    REGION_STATE,  /* `base` + `offset` in the state */
    REGION_KERNEL, /* the address `base` + `offset`, where a fault is possible */
};

struct spot {
    enum region region;
    struct operand base;
    int64_t offset;
    unsigned bit_offset, bit_size; /* of a bit-field */
};

struct generator {
    struct image *image;
    struct program *program;
    struct ir *ir;
    struct site *site;         /* NULL for ERROR */
    const struct probe *probe; /* if there is only one; else the slot has its row */
    struct operand arguments;  /* in the slot */
    bool takes_stacks_late;    /* when first needed, while the context is still at hand */
    bool inlines_hits;         /* a call costs ten nanoseconds, and this site is hot and short */
    bool has_looked_for_thread;

    const struct clause *clause;
    unsigned clause_end;
    unsigned fault;    /* where to go when the slot says what went wrong; 0 until it is needed */
    unsigned rollback; /* the same, after the clause has started its record */
    bool is_recording;
    uint64_t next_temporary;
    uint32_t nodes_visited;
    uint32_t record_size, aggregation_size, new_key_size; /* the most for one firing, so far */
};

/* image.c. Sizes in memory that the generator lays out are whole words. */
uint32_t value_size(const struct type *type);
uint32_t variable_size(const struct variable *variable); /* a string's has a word before it */

/* gen_site.c */
struct ir *generate_site(struct image *image, struct site *site);
struct ir *generate_error_routine(struct image *image);

/* gen_clause.c */
void gen_clause(struct generator *g, const struct clause *clause);
bool gen_may_go_on(struct generator *g, const struct node *node); /* within the limits */
void gen_fault_if(struct generator *g, const struct node *cause, int condition, struct operand left,
                  struct operand right, enum fault fault, struct operand value);
void gen_check_fault(struct generator *g, const struct node *cause); /* after a routine */

/* gen_action.c */
void gen_action(struct generator *g, const struct node *call);

/* gen_aggregate.c */
void gen_aggregate(struct generator *g, const struct node *node);

/* gen_tuple.c: an item of a record, or an aggregation's key, field after field. */
struct tuple {
    struct spot next;
    GArray *fields;
    uint32_t size; /* the most so far */
};

uint32_t field_size_limit(struct generator *g, const struct node *value);
struct tuple tuple_start(struct spot start);
struct tuple tuple_start_item(struct generator *g);
void tuple_add(struct generator *g, struct tuple *tuple, const struct node *value);
void tuple_add_word(struct generator *g, struct tuple *tuple, const struct node *node,
                    struct operand word);
void tuple_add_bytes(struct generator *g, struct tuple *tuple, const struct node *node,
                     struct spot from, uint32_t size);
uint32_t tuple_finish(struct generator *g, struct tuple *tuple, enum action_kind kind,
                      const struct node *node); /* returns the action's number */
void tuple_finish_item(struct generator *g, struct tuple *tuple, enum action_kind kind,
                       const struct node *node);

/* gen_expression.c */
struct operand gen_value(struct generator *g, const struct node *node); /* of a scalar */
struct operand gen_convert(struct generator *g, struct operand value, const struct type *from,
                           const struct type *to);
struct operand gen_arithmetic(struct generator *g, const struct node *node, const struct type *type,
                              struct operand left, struct operand right);
void gen_jump_if(struct generator *g, const struct node *condition, bool truth, unsigned label);
struct operand gen_choice(struct generator *g, const struct node *node,
                          struct operand (*gen)(struct generator *, const struct node *));
void gen_discard(struct generator *g, const struct node *node);

/* gen_string.c */
struct operand gen_string_or_null(struct generator *g, const struct node *node);
struct operand gen_string(struct generator *g, const struct node *node); /* NULL is a fault */
struct operand gen_string_order(struct generator *g, const struct node *comparison);
bool string_is_known(const struct node *node); /* it is in the image, and never changes */

/* gen_object.c */
struct spot gen_spot(struct generator *g, const struct node *node);
struct spot gen_part(struct generator *g, const struct node *node, struct spot whole);

/* spot.c */
struct spot spot_temporary(struct generator *g, uint64_t size);
struct spot spot_in_state(struct operand offset);
struct spot spot_plus(struct spot spot, int64_t bytes);
struct operand spot_offset(struct generator *g, struct spot spot);
struct operand spot_address(struct generator *g, struct spot spot);
struct operand spot_pointer(struct generator *g, struct spot spot); /* for a helper */
struct operand spot_load(struct generator *g, struct spot spot, const struct node *node);
void spot_set_word(struct generator *g, struct spot spot, struct operand word);
void spot_store(struct generator *g, struct spot spot, const struct node *node,
                struct operand value);
void spot_copy(struct generator *g, struct spot to, struct spot from, uint64_t size,
               const struct node *cause);
void spot_zero(struct generator *g, struct spot spot, uint64_t size);
struct spot spot_writable(struct generator *g, struct spot spot, uint64_t size,
                          const struct node *cause);
struct operand gen_self(struct generator *g);

/* gen_variable.c */
struct spot gen_thread_block(struct generator *g, struct operand creates);
struct spot gen_variable(struct generator *g, const struct node *node);  /* to read */
struct spot gen_addressed(struct generator *g, const struct node *node); /* to point to */
struct operand gen_string_variable(struct generator *g, const struct node *node);

/* A value of any type, as gen_assign() takes and gives it. */
struct value {
    struct operand operand;
    struct spot spot;
};

struct value gen_any(struct generator *g, const struct node *node);
void gen_store(struct generator *g, struct spot spot, const struct node *target,
               const struct node *source, struct value value);
struct value gen_assign(struct generator *g, const struct node *node);

/* gen_array.c: associative arrays. Keys and values are temporaries. */
struct spot gen_array_key(struct generator *g, const struct node *element);
struct spot gen_array_room(struct generator *g, const struct node *element);
struct spot gen_array_read(struct generator *g, const struct node *element, struct spot key,
                           struct spot copy);
void gen_array_write(struct generator *g, const struct node *element, struct spot key,
                     struct spot value, struct operand is_kept);
struct operand gen_array_add(struct generator *g, const struct node *element, struct spot key,
                             struct operand addend); /* atomically; gives what it was */

/* gen_builtin.c */
struct operand gen_builtin(struct generator *g, const struct node *node);
void gen_task_name(struct generator *g, struct spot to);
struct operand gen_probe_id(struct generator *g);
struct operand gen_process_identity(struct generator *g);
struct operand gen_subroutine(struct generator *g, const struct node *call);

/* gen_stack.c */
uint32_t stack_capacity(const struct program *program, const struct clause *usage, bool is_user);
void gen_take_stack(struct generator *g, bool is_user);
struct spot gen_stack(struct generator *g, bool is_user); /* its struct stack_buffer */
