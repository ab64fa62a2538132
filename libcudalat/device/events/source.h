/* Device times without CUPTI: CUDA events around some work, and estimates for the rest. */
#ifndef EVENTS_SOURCE_H
#define EVENTS_SOURCE_H

#include "record/device_source.h"

extern const struct device_source events_source;

#endif
