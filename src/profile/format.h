/*
 * The numbers of the experiment format, which docs/profiling.md describes. Released numbers keep
 * their meaning for ever: add new ones at the end. Readers skip those that they do not know, so the
 * version changes only when an old reader would go wrong by doing that.
 */
#pragma once

#define EXPERIMENT_MAGIC "cpctrace experiment\n"

enum {
    EXPERIMENT_VERSION = 1,
    MOST_FIELDS = 8, /* one more than the highest that any record has */
};

/* The names of marks: modules whose one location stands where a stack, or a part of one, is not. */
#define MARK_CUT "<Truncated-stack>"
#define MARK_LOST "<Lost>"
#define MARK_UNSAMPLED "<Not-sampled>"

enum record_kind {
    RECORD_RUN = 1,
    RECORD_EVENT,
    RECORD_MODULE,
    RECORD_LOCATION,
    RECORD_STACK,
    RECORD_SAMPLES,
    RECORD_OBJECT,
    RECORD_ACCESSES,
    RECORD_FUNCTION,
    RECORD_SOURCE,
    RECORD_DESCRIPTION,
    RECORD_NOTE,
    RECORD_PROGRESS,
    RECORD_TASK,
};

enum { RUN_COMMAND = 1, RUN_HOST, RUN_MACHINE, RUN_RELEASE, RUN_BEGAN, RUN_METHOD };
enum {
    EVENT_NAME = 1,
    EVENT_IS_TIME,
    EVENT_PERIOD,
    EVENT_PRECISION,
    EVENT_LACKS_KERNEL,
    EVENT_HAS_DATA
};
enum { MODULE_KIND = 1, MODULE_NAME, MODULE_PATH, MODULE_BUILD_ID, MODULE_SIZE, MODULE_MODIFIED };
enum { LOCATION_MODULE = 1, LOCATION_ADDRESS, LOCATION_IS_RETURN };
enum { STACK_BACK_TO_CALLER = 1, STACK_LOCATION };
/* Those of accesses too. */
enum { SAMPLES_EVENT = 1, SAMPLES_SUBJECT, SAMPLES_WEIGHT, SAMPLES_COUNT, SAMPLES_TASK };
enum { OBJECT_SYMBOL = 1, OBJECT_MAPPING, OBJECT_PAGE_SIZE };
enum { FUNCTION_NAME = 1, FUNCTION_MODULE, FUNCTION_FILE, FUNCTION_LINE };
enum { SOURCE_PATH = 1, SOURCE_CHECKSUM, SOURCE_TEXT, SOURCE_MODULE };
enum { DESCRIPTION_LOCATION = 1, DESCRIPTION_HAS_SYMBOL, DESCRIPTION_OFFSET, DESCRIPTION_FRAMES };
enum { NOTE_TEXT = 1 };
enum { PROGRESS_DURATION = 1, PROGRESS_IS_FINAL };
enum { TASK_PROGRAM = 1, TASK_PID };
