/* How the counting commands show a figure that is not a plain count. */
#pragma once

#include "output/sheet.h"

#define NOT_COUNTED "not counted"

/* Marks the last cell, and explains the mark, if it is an estimate or its share is below 1. */
void mark_scaled(struct sheet *sheet, double share, bool is_estimate);
