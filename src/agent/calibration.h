/* The words that the calibration's stand-ins pass. Their records are thrown away. */
#pragma once

#define CALIBRATION_TIMED 1
#define CALIBRATION_PASSED 0x1000002
