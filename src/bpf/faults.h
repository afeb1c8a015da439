/* Why a clause was abandoned. Scripts see these as ERROR's arg4, so the numbers are DTrace's. */
#pragma once

enum fault {
    FAULT_NONE = 0,
    FAULT_BAD_ADDRESS = 1,
    FAULT_ILLEGAL = 3,
    FAULT_DIVIDE_BY_ZERO = 4,
    FAULT_NO_SCRATCH = 5,
    FAULT_BAD_SIZE = 10,
    FAULT_BAD_INDEX = 11,
    FAULT_NO_COUNTER = 100,
    FAULT_NO_SIGNAL = 101,
};
