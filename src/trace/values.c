#include "trace/values.h"

#include <string.h>

#include "codegen/image.h"

void decoder_init(struct decoder *decoder, struct namer *namer, const uint8_t *state)
{
    *decoder = (struct decoder){namer, state, g_array_new(false, false, sizeof(struct datum)),
                                g_string_new(NULL)};
}

void decoder_clear(struct decoder *decoder)
{
    g_array_unref(decoder->data);
    g_string_free(decoder->text, true);
}

static size_t field_size(const struct field *field, const uint8_t *bytes)
{
    if (field->kind == FIELD_STRING)
        return round_up(strlen((const char *)bytes) + 1, WORD);
    if (field->kind != FIELD_STACK)
        return round_up(field->size, WORD);
    bool is_user = field->node->type->is_user;
    return (is_user + 1 + ((const uint64_t *)bytes)[is_user]) * WORD;
}

const uint8_t *fields_end(const struct action *action, const uint8_t *fields)
{
    for (unsigned i = 0; i < action->field_count; i++)
        fields += field_size(&action->fields[i], fields);
    return fields;
}

/* Appends the text of a symbol or stack. */
static void name_addresses(struct decoder *decoder, const struct node *node, const uint64_t *words,
                           uint64_t time)
{
    struct address_owner owner = KERNEL_OWNER;
    if (node->type->is_user)
        owner = (struct address_owner){(pid_t)(uint32_t)*words++, time};
    if (node->type->kind == TYPE_STACK)
        namer_append_stack(decoder->namer, decoder->text, owner, words + 1, *words, node->value,
                           ((const struct node *)node->list->pdata[0])->value != 0);
    else
        namer_append(decoder->namer, decoder->text, owner, *words, node->type->detail);
}

static bool is_named(const struct type *type)
{
    return type->kind == TYPE_STACK || type->kind == TYPE_SYMBOL;
}

static struct datum decode(struct decoder *decoder, const struct field *field, const uint8_t *bytes,
                           uint64_t time)
{
    const struct node *node = field->node;
    struct datum datum = {node ? node->type : &type_long, .bytes = (const char *)bytes,
                          .is_literal = field->is_literal};
    if (node && is_named(datum.type)) {
        size_t start = decoder->text->len;
        name_addresses(decoder, node, (const uint64_t *)bytes, time);
        datum.length = decoder->text->len - start;
        datum.is_literal = true;
        return datum;
    }
    if (node && field->kind == FIELD_CONSTANT) {
        datum.number = node->value;
        datum.bytes = node->kind == NODE_STRING ? node->text : "";
    } else if (field->kind == FIELD_WORD || field->kind == FIELD_KNOWN_STRING) {
        datum.number = *(const int64_t *)bytes;
        datum.bytes = field->kind == FIELD_WORD ? "" : (const char *)decoder->state + datum.number;
    }
    if (field->kind != FIELD_BYTES)
        datum.length = strnlen(datum.bytes,
                               field->kind == FIELD_SHORT_STRING ? field->size : datum.type->size);
    else
        datum.length = field->size;
    return datum;
}

const struct datum *decode_fields(struct decoder *decoder, const struct action *action,
                                  const uint8_t *fields, uint64_t time)
{
    if (decoder->data->len < action->field_count)
        g_array_set_size(decoder->data, action->field_count);
    struct datum *data = (struct datum *)decoder->data->data;
    decoder->text->len = 0;
    for (unsigned i = 0; i < action->field_count; i++) {
        data[i] = decode(decoder, &action->fields[i], fields, time);
        fields += field_size(&action->fields[i], fields);
    }
    /* The text may have moved as it grew. */
    const char *text = decoder->text->str;
    for (unsigned i = 0; i < action->field_count; i++) {
        if (is_named(data[i].type)) {
            data[i].bytes = text;
            text += data[i].length;
        }
    }
    return data;
}
