/*
 * Estimates from the readings of two real runs of tests/targets/paces.c, on a busy x86-64 machine
 * without a PMU. The truth is the count that the program printed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "policy/estimate.h"

#define TID 100

/* The reading at the start of a duty. The last of a run was taken when the target had ended. */
struct row {
	enum duty duty;
	double now_us, cpu_us, probes_us;
	uint64_t hits, counted_hits;
	double thread_cpu_us, thread_run_queue_us;
};

/* `paces flat` with calls of about 6 µs, under --max-overhead 5%. */
#define FLAT_CALLS 195400
#define FLAT_COUNTED 39281
static const struct row flat[] = {
	{ DUTY_OBSERVE, 76836, 25792, 4119, 3243, 3243, 0, 0 },
	{ DUTY_OBSERVE, 93239, 31924, 5306, 4178, 4178, 43, 1825 },
	{ DUTY_DRAIN, 97721, 32071, 5314, 4189, 4181, 192, 6154 },
	{ DUTY_OFF, 101561, 33112, 5376, 4333, 4181, 1249, 9008 },
	{ DUTY_OBSERVE, 564945, 219430, 5376, 4333, 4181, 187183, 282176 },
	{ DUTY_OBSERVE, 565401, 219430, 5376, 4333, 4181, 187183, 282176 },
	{ DUTY_DRAIN, 643292, 249374, 10782, 8589, 8437, 217129, 332978 },
	{ DUTY_OFF, 649159, 249463, 10782, 8589, 8437, 217215, 340207 },
	{ DUTY_OBSERVE, 892057, 345183, 10782, 8589, 8437, 313155, 480387 },
	{ DUTY_OBSERVE, 892457, 345183, 10782, 8589, 8437, 313155, 480387 },
	{ DUTY_DRAIN, 1041310, 405538, 17641, 13989, 13837, 373617, 571340 },
	{ DUTY_OFF, 1042651, 406246, 17669, 14053, 13837, 374318, 576912 },
	{ DUTY_OBSERVE, 1197482, 466448, 17669, 14053, 13837, 434796, 671426 },
	{ DUTY_OBSERVE, 1197953, 466448, 17669, 14053, 13837, 434796, 671426 },
	{ DUTY_DRAIN, 1326322, 513488, 22551, 17897, 17681, 481927, 752087 },
	{ DUTY_OFF, 1329414, 513542, 22551, 17897, 17681, 481981, 756348 },
	{ DUTY_OBSERVE, 1461711, 559121, 22551, 17897, 17681, 527579, 841004 },
	{ DUTY_OBSERVE, 1462062, 559121, 22551, 17897, 17681, 527579, 841004 },
	{ DUTY_DRAIN, 1489197, 577353, 26100, 20691, 20475, 545883, 852177 },
	{ DUTY_OFF, 1491572, 579086, 26223, 20974, 20475, 547652, 852864 },
	{ DUTY_OBSERVE, 1697306, 662915, 26223, 20974, 20475, 631984, 974200 },
	{ DUTY_OBSERVE, 1697788, 662915, 26317, 21048, 20549, 632469, 974200 },
	{ DUTY_DRAIN, 1730563, 677481, 29043, 23194, 22695, 646391, 991585 },
	{ DUTY_OFF, 1731897, 677481, 29043, 23194, 22695, 646391, 991585 },
	{ DUTY_OBSERVE, 1998765, 784372, 29043, 23194, 22695, 753199, 1152692 },
	{ DUTY_OBSERVE, 1999069, 784372, 29043, 23194, 22695, 753199, 1152692 },
	{ DUTY_DRAIN, 2092568, 820674, 36079, 28733, 28234, 791747, 1209550 },
	{ DUTY_OFF, 2099966, 823534, 36215, 29047, 28234, 793762, 1214903 },
	{ DUTY_OBSERVE, 2317242, 894916, 36215, 29047, 28234, 865189, 1356665 },
	{ DUTY_OBSERVE, 2317534, 894916, 36215, 29047, 28234, 865189, 1356665 },
	{ DUTY_DRAIN, 2372268, 914975, 40447, 32379, 31566, 887645, 1393310 },
	{ DUTY_OFF, 2375652, 919461, 40589, 32707, 31566, 889691, 1394212 },
	{ DUTY_OBSERVE, 2638703, 1041968, 40591, 32708, 31567, 1013927, 1533610 },
	{ DUTY_OBSERVE, 2639034, 1041968, 40650, 32755, 31614, 1014257, 1533610 },
	{ DUTY_DRAIN, 2719985, 1076286, 47248, 37949, 36808, 1049519, 1579347 },
	{ DUTY_OFF, 2721271, 1080248, 47330, 38138, 36808, 1050656, 1579347 },
	{ DUTY_OBSERVE, 2869816, 1139550, 47330, 38138, 36808, 1110708, 1668047 },
	{ DUTY_OBSERVE, 2870162, 1139550, 47388, 38184, 36854, 1111053, 1668047 },
	{ DUTY_DRAIN, 2914606, 1156532, 50472, 40612, 39282, 1127055, 1694990 },
	{ DUTY_OFF, 2915886, 1156562, 50472, 40612, 39282, 1127125, 1697782 },
	{ DUTY_OFF, 3147774, 1219718, 50472, 40612, 39282, 1230755, -45540 },
};

/* `paces bursts`, under --max-overhead 20%. */
#define BURSTS_CALLS 1820000
#define BURSTS_COUNTED 60115
static const struct row bursts[] = {
	{ DUTY_OBSERVE, 43699, 15859, 9481, 4472, 4472, 0, 0 },
	{ DUTY_OBSERVE, 58937, 19865, 13596, 6413, 6413, 33, 8201 },
	{ DUTY_DRAIN, 67124, 22643, 16026, 7580, 7549, 2827, 13604 },
	{ DUTY_OFF, 71007, 23405, 16315, 8015, 7549, 3577, 16784 },
	{ DUTY_OBSERVE, 455862, 101856, 16315, 8015, 7549, 82151, 101787 },
	{ DUTY_OBSERVE, 456265, 101856, 16315, 8015, 7549, 82151, 101787 },
	{ DUTY_DRAIN, 542837, 129804, 45152, 21616, 21150, 110069, 144411 },
	{ DUTY_OFF, 544151, 130479, 45461, 22079, 21150, 110742, 157148 },
	{ DUTY_OBSERVE, 710957, 162360, 45461, 22079, 21150, 142907, 201598 },
	{ DUTY_OBSERVE, 711377, 162360, 45461, 22079, 21150, 142907, 201598 },
	{ DUTY_DRAIN, 778894, 186788, 70401, 33842, 32913, 167346, 240179 },
	{ DUTY_OFF, 781705, 187414, 70619, 34169, 32913, 167963, 245802 },
	{ DUTY_OBSERVE, 924832, 214822, 70619, 34169, 32913, 195343, 283733 },
	{ DUTY_OBSERVE, 925209, 214822, 70619, 34169, 32913, 195343, 283733 },
	{ DUTY_DRAIN, 957564, 227221, 83813, 40392, 39136, 207755, 301435 },
	{ DUTY_OFF, 964506, 229154, 84113, 40843, 39136, 209690, 304977 },
	{ DUTY_OBSERVE, 1142919, 268269, 84113, 40843, 39136, 248803, 334016 },
	{ DUTY_OBSERVE, 1143318, 268269, 84113, 40843, 39136, 248803, 334016 },
	{ DUTY_DRAIN, 1222832, 297265, 113521, 54713, 53006, 277797, 374616 },
	{ DUTY_OFF, 1224224, 297903, 113768, 55084, 53006, 278433, 380346 },
	{ DUTY_OBSERVE, 1346960, 324997, 113768, 55084, 53006, 305480, 399477 },
	{ DUTY_OBSERVE, 1347378, 324997, 113768, 55084, 53006, 305480, 399477 },
	{ DUTY_DRAIN, 1399355, 340538, 128840, 62193, 60115, 321002, 426671 },
	{ DUTY_OFF, 1400666, 341138, 129137, 62639, 60115, 321601, 436003 },
	{ DUTY_OFF, 1479679, 345794, 129137, 62639, 60115, 339288, -18206 },
};

static struct profile_estimate replay(const struct row *rows, size_t count, uint64_t counted_calls)
{
	const struct row *last = &rows[count - 1];
	enum throttle throttle = THROTTLE_ALL;
	struct duty_cycle cycle = { 0 };
	struct estimate estimate = { 0 };

	for (const struct row *row = rows; row <= last; row++) {
		struct meter_function function = { .hits = { row->hits },
						   .counted_hits = row->counted_hits,
						   .is_throttled = true };
		struct meter meter = { .group_ns = { row->probes_us * 1e3 },
				       .last_tids = { TID },
				       .functions = &function,
				       .function_count = 1 };
		struct reading reading = {
			.now_ns = (uint64_t)(row->now_us * 1e3),
			.meter = &meter,
			.has_clocks = true,
			.has_ended = row == last,
			.cpu_ns = row->cpu_us * 1e3,
			.threads = { { .cpu_ns = row->thread_cpu_us * 1e3,
				       .run_queue_ns = row->thread_run_queue_us * 1e3,
				       .uncounted_ns = row->thread_cpu_us * 1e3,
				       .has_ended = row == last } },
		};

		if (row > rows && (row->duty == DUTY_OBSERVE || row == last)) {
			struct unobserved *part =
				duty_cycle_estimate(&cycle, &reading, row != last);

			estimate_add(&estimate, part);
			free(part);
		}
		if (row != last)
			duty_cycle_mark(&cycle, &(struct throttling){ row->duty, &throttle, 1 },
					&reading);
	}
	duty_cycle_free(&cycle);
	return estimate_describe(&estimate, counted_calls, last->counted_hits, last->now_us * 1e3);
}

static void a_busy_threads_calls_are_estimated_within_10_percent(void **state)
{
	struct profile_estimate estimate = replay(flat, ARRAY_SIZE(flat), FLAT_COUNTED);

	(void)state;
	assert_in_range(estimate.calls, FLAT_CALLS * 0.9, FLAT_CALLS * 1.1);
	assert_in_range(estimate.calls_low, FLAT_CALLS / 2, FLAT_CALLS);
	assert_in_range(estimate.calls_high, FLAT_CALLS, FLAT_CALLS * 2);
}

static void bursts_that_the_probes_swamp_have_no_estimate(void **state)
{
	struct profile_estimate estimate = replay(bursts, ARRAY_SIZE(bursts), BURSTS_COUNTED);

	(void)state;
	assert_int_equal(estimate.calls, 0);
	assert_int_equal(estimate.calls_high, 0);
	assert_in_range(estimate.calls_low, BURSTS_COUNTED, BURSTS_CALLS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_busy_threads_calls_are_estimated_within_10_percent),
		cmocka_unit_test(bursts_that_the_probes_swamp_have_no_estimate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
