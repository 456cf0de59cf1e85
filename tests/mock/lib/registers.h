/* Takes the place of user/lib/registers.h. */
#pragma once

#include "../pmu.h"

#define ASK_FOR_USER_ACCESS 0ULL

static inline uint64_t read_time_stamp(void)
{
	return 0;
}

static inline uint64_t read_hardware_counter(uint32_t number)
{
	return mock_read_counter(number);
}
